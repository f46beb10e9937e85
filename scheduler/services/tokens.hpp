#pragma once

#include <optional>
#include <string>

#include "scheduler/runtime/runtime.hpp"
#include "scheduler/services/role.hpp"

namespace perdure {

struct Caller {
  std::string name;
  Role role = Role::kViewer;
  bool is_unix_user = false;  // If not, the name is a token's.
};

inline constexpr const char* kTokenPrefix = "token/";

// Tells the other processes of a shared store a revoked token's name.
inline constexpr const char* kRevokedTopic = "revoked";

// Bearer tokens. Only their SHA-256 is stored; with 256 random bits each, a slow hash would add nothing.
class Tokens {
 public:
  explicit Tokens(Runtime& runtime) : runtime_(runtime) {}

  Result<void> load();
  // A shared store is asked each time, so that a change through any process holds at once.
  Result<std::optional<Caller>> identify(std::string_view token);

  // Its description, and this once the token itself.
  Result<JsonObject> create(const std::string& name, Role role, const std::string& creator);
  Result<JsonObject> revoke(const std::string& name);
  Result<JsonArray> list() const;
  Result<bool> has(const std::string& name) const;

 private:
  Result<HoldPtr> hold(const std::string& name) const;

  Runtime& runtime_;
  ByName<Caller> by_hash_;
};

}  // namespace perdure
