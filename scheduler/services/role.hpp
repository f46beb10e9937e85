#pragma once

#include <cstdint>

#include "engine/base/names.hpp"

namespace perdure {

// Every role can read. Each of the middle two adds one thing, and an admin can do all.
enum class Role : std::uint8_t { kViewer, kTrigger, kApprover, kAdmin };
constexpr auto names_of(Role) { return names("viewer", "trigger", "approver", "admin"); }
constexpr bool allows(Role held, Role needed) {
  return held == needed || held == Role::kAdmin || needed == Role::kViewer;
}

}  // namespace perdure
