#pragma once

// What several targets require of a result.

#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>

#include "engine/records/records.hpp"
#include "journal/envelope.hpp"
#include "operators/secrets/mask.hpp"

namespace perdure {

struct BrokenProperty : std::logic_error {
  using std::logic_error::logic_error;
};

using Here = std::source_location;

void require(bool holds, std::string_view evidence = {}, Here where = Here::current());
void require_same(std::string_view one, std::string_view other, Here where = Here::current());

bool is_utf8(std::string_view text);
// It says something, and can be stored as it is.
void require_message(std::string_view message, Here where = Here::current());
// Written as JSON and read again, it is the same value.
void require_storable(const Json& value, Here where = Here::current());
// The record as the journal would give it back, which must encode to the same content.
RecordBody stored_and_read(const RecordBody& body, Here where = Here::current());
// The next log record of a chain. Its salt is not random, so that a finding comes back.
StoredRecord seal_repeatably(ChainHead& head, std::string content);

// The one secret of the DAGs that targets stand in for, the variable S. Every list of words has it.
inline constexpr std::string_view kFuzzedSecret = "hunter2";
const SecretMask& fuzzed_mask();
// It is valid UTF-8 without the secret.
void require_masked(std::string_view text, Here where = Here::current());

}  // namespace perdure
