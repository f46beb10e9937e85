#pragma once

#include <optional>
#include <string>

#include "scheduler/api/role.hpp"
#include "scheduler/runtime/cell_table.hpp"

namespace perdure {

struct Caller {
  std::string name;
  Role role = Role::kViewer;
};

// Bearer tokens. Only their SHA-256 is stored; with 256 random bits each, a slow hash would add nothing.
class Tokens {
 public:
  explicit Tokens(Runtime& runtime) : runtime_(runtime), cells_(runtime, "token/") {}

  Result<void> load();
  std::optional<Caller> identify(std::string_view token) const;

  // Its description, and this once the token itself.
  Result<JsonObject> create(const std::string& name, Role role, const std::string& creator);
  Result<JsonObject> revoke(const std::string& name);
  JsonArray list() const;

 private:
  JsonObject describe(const std::string& name) const;

  Runtime& runtime_;
  CellTable cells_;
  ByName<Caller> by_hash_;
};

}  // namespace perdure
