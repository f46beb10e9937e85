#pragma once

// The record of changes that belong to no run's journal.

#include <fmt/core.h>

#include "engine/base/json.hpp"
#include "journal/store.hpp"

namespace perdure {

inline constexpr std::string_view kChangePrefix = "change/";

// `number` tells the changes of one moment apart.
inline SetMetadata change_metadata(Timestamp now, std::uint64_t number, std::string_view caller,
                                   std::string_view action, std::string_view subject) {
  return {
      .name = fmt::format("{}{:020}-{:010}", kChangePrefix, now.time_since_epoch().count(), number),
      .value = to_json(JsonObject{
          {"time", format_timestamp(now)}, {"caller", caller}, {"action", action}, {"subject", subject}})};
}

}  // namespace perdure
