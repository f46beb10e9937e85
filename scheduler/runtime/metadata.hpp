#pragma once

// Named JSON values in the store that belong to no run. Null stands for one that is absent.

#include <functional>
#include <string>

#include "engine/dag/definition.hpp"
#include "journal/store.hpp"

namespace perdure {

// These two wait for the store, so they belong beside the loop. To see what the loop has written, start them
// when that is durable.
Result<Json> read_metadata(const Store& store, const std::string& name);
// By their names less the prefix.
Result<ByName<Json>> read_metadata_under(const Store& store, std::string_view prefix,
                                         std::size_t limit = SIZE_MAX);

// Writes that need no read, and are never refused. The last one wins.
EditMetadata metadata_write(std::string name, const Json& value);
// The function owns all that it uses. It is called on the committing thread, and again if another process has
// changed the value meanwhile.
EditMetadata metadata_edit(std::string name, std::function<Json(const Json&)> change);

}  // namespace perdure
