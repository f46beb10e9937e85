#pragma once

#include <optional>
#include <string>

#include "scheduler/runtime/metadata_table.hpp"
#include "scheduler/services/role.hpp"

namespace perdure {

struct Caller {
  std::string name;
  Roles roles{Role::kViewer};
  bool is_unix_user = false;  // If not, the name is a token's.
};

inline constexpr const char* kTokenPrefix = "token/";

// Bearer tokens. Only their SHA-256 is stored; with 256 random bits each, a slow hash would add nothing.
class Tokens {
 public:
  using Done = std::function<void(Result<JsonObject>)>;

  // `on_revoked` hears the name of each token that has gone, through any process.
  Tokens(Runtime& runtime, std::function<void(const std::string& name)> on_revoked);

  Result<void> load();
  // Asks a shared store about the token, or with none about all, so that a change through any process holds
  // at once.
  void refresh(std::optional<std::string_view> token, std::function<void()> done);
  std::optional<Caller> identify(std::string_view token) const;

  // `done` runs in the job that makes the change. It gets the description, and this once the token itself.
  void create(const std::string& name, Roles roles, const std::string& creator, const Done& done);
  void revoke(const std::string& name, const Done& done);
  JsonArray list() const;
  bool has(const std::string& name) const { return !stored_.get(name).is_null(); }

 private:
  void change(const std::string& name, const std::function<Result<JsonObject>()>& decide, const Done& done);
  void index(const std::string& name);

  Runtime& runtime_;
  MetadataTable stored_;
  std::function<void(const std::string&)> on_revoked_;
  ByName<Caller> by_hash_;
  ByName<std::string> hashes_;  // By name.
};

}  // namespace perdure
