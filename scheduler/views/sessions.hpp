#pragma once

// These wait for the store.

#include <string>

#include "scheduler/runtime/run_reader.hpp"

namespace perdure {

// Of one DAG, or with "" of all.
Result<JsonObject> sessions_view(const Store& store, const std::string& dag, const std::string& cursor,
                                 std::size_t limit);
// With its latest turns, oldest first.
Result<JsonObject> session_view(const Store& store, const RunReader& reader, const std::string& dag,
                                const std::string& key, std::size_t limit);

Error no_such_session(const std::string& dag, const std::string& key);

}  // namespace perdure
