#pragma once

// Between the engine's records and stored ones, whose content is one JSON object.

#include <functional>
#include <memory>
#include <string>

#include "engine/records/records.hpp"
#include "journal/envelope.hpp"

namespace perdure {

std::string encode_content(const RecordBody& body);

// Builds the DAG of a stored definition. Runs share definitions, so the caller may keep a cache.
using DagRestorer = std::function<Result<std::shared_ptr<const Dag>>(const DagSource&)>;

// A type or field that this build does not know is an error, since to pass over it could repeat an effect.
Result<Record> decode_record(const StoredRecord& stored, const DagRestorer& restore);

// A target alone, spelt as it is inside a record.
std::string encode_target(const Target& target);
Result<Target> decode_target(Json stored);

}  // namespace perdure
