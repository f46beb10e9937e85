#pragma once

#include <cstddef>

#include "engine/base/json.hpp"

namespace perdure {

// Keys and values, this one included. Each takes 24 bytes or more of memory, however short its text is.
inline std::size_t count_json_values(const Json& value) {
  std::size_t count = 1;
  if (const JsonArray* list = value.if_array()) {
    for (const Json& item : *list) count += count_json_values(item);
  } else if (const JsonObject* map = value.if_object()) {
    for (const auto& member : *map) count += 1 + count_json_values(member.value());
  }
  return count;
}

}  // namespace perdure
