#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/base/json.hpp"
#include "engine/base/names.hpp"

namespace perdure {

// Every role can read. Each of the middle two adds one thing, and an admin can do all.
enum class Role : std::uint8_t { kViewer, kTrigger, kApprover, kAdmin };
constexpr auto names_of(Role) { return names("viewer", "trigger", "approver", "admin"); }

// One or more.
class Roles {
 public:
  explicit constexpr Roles(Role role) : bits_(bit_of(role)) {}
  // Nothing if there are no names, or one is not a role's.
  static std::optional<Roles> named(const std::vector<std::string>& given) {
    std::optional<Roles> roles;
    for (const std::string& name : given) {
      const std::optional<Role> role = from_name<Role>(name);
      if (!role) return std::nullopt;
      if (!roles) roles.emplace(*role);
      roles->bits_ |= bit_of(*role);
    }
    return roles;
  }

  bool allow(Role needed) const { return needed == Role::kViewer || has(needed) || has(Role::kAdmin); }
  // In Role's order.
  std::vector<std::string_view> listed() const {
    std::vector<std::string_view> held;
    for (const Role role : {Role::kViewer, Role::kTrigger, Role::kApprover, Role::kAdmin}) {
      if (has(role)) held.push_back(name_of(role));
    }
    return held;
  }
  // Sets `roles`, and `role` to the last of them, for readers that know only of one.
  void write_to(JsonObject& view) const {
    const std::vector<std::string_view> held = listed();
    view["role"] = held.back();
    view["roles"] = JsonArray(held.begin(), held.end());
  }

 private:
  static constexpr unsigned bit_of(Role role) { return 1U << static_cast<unsigned>(role); }
  bool has(Role role) const { return (bits_ & bit_of(role)) != 0; }

  unsigned bits_;
};

}  // namespace perdure
