#pragma once

// Reads what a provider sent, where any member may be missing or of another kind.

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "engine/base/json.hpp"
#include "engine/base/json_count.hpp"

namespace perdure {

// What a kept part of a stream counts toward the limit on a payload. Short values cost more than their text.
inline std::size_t streamed_bytes(const Json& part) {
  constexpr std::size_t kBytesPerValue = Limits::kPayloadBytes / Limits::kDocumentValues;
  return std::max(to_json(part).size(), kBytesPerValue * count_json_values(part));
}

// Arguments may come as a value, deep in a reply.
inline constexpr std::size_t kReplyNesting = 2 * Limits::kNesting;

// The member, or a null value.
inline const Json& member_or_null(const Json& value, std::string_view key) {
  static const Json none;
  const Json* member = json_member(value, key);
  return member != nullptr ? *member : none;
}

inline const JsonArray& list_or_empty(const Json& value, std::string_view key) {
  static const JsonArray none;
  const JsonArray* list = member_or_null(value, key).if_array();
  return list != nullptr ? *list : none;
}

inline std::uint64_t count_or_zero(const Json& value, std::string_view key) {
  boost::json::error_code not_a_count;
  return member_or_null(value, key).to_number<std::uint64_t>(not_a_count);
}

// Makes the value a map, a list or a string, if it is not one yet.
inline JsonObject& make_map(Json& value) {
  return value.is_object() ? value.get_object() : value.emplace_object();
}
inline JsonArray& make_list(Json& value) {
  return value.is_array() ? value.get_array() : value.emplace_array();
}
inline boost::json::string& make_text(Json& value) {
  return value.is_string() ? value.get_string() : value.emplace_string();
}

}  // namespace perdure
