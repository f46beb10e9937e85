#include "scheduler/api/tokens.hpp"

#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "engine/dag/params.hpp"
#include "scheduler/runtime/new_run.hpp"

namespace perdure {
namespace {

std::string token_hash(std::string_view token) { return to_hex(sha256({token})); }

}  // namespace

Result<void> Tokens::load() {
  PERDURE_TRY(cells_.load());
  for (const std::string& name : cells_.names()) {
    const Json cell = cells_.get(name);
    if (const auto role = from_name<Role>(json_text(cell, "role")))
      by_hash_[std::string(json_text(cell, "hash"))] = {name, *role};
  }
  return {};
}

std::optional<Caller> Tokens::identify(std::string_view token) const {
  const auto found = by_hash_.find(token_hash(token));
  return found == by_hash_.end() ? std::nullopt : std::optional(found->second);
}

Result<JsonObject> Tokens::create(const std::string& name, Role role, const std::string& creator) {
  if (const std::string fault = check_id(name); !fault.empty()) {
    return Error{errors::kUsage,
                 fmt::format("a token cannot be named \"{}\": {}", abbreviate(name, 60), fault)};
  }
  if (!cells_.get(name).is_null()) {
    return Error{errors::kConflict,
                 fmt::format("there is already a token named {}; revoke it, or choose another name", name)};
  }
  const std::string token = "perdure_" + random_hex(32);
  by_hash_[token_hash(token)] = {name, role};
  cells_.set(name, JsonObject{{"role", name_of(role)},
                              {"hash", token_hash(token)},
                              {"created_by", creator},
                              {"created_at", format_timestamp(runtime_.loop().now())}});
  JsonObject created = describe(name);
  created["token"] = token;
  return created;
}

Result<JsonObject> Tokens::revoke(const std::string& name) {
  const Json cell = cells_.get(name);
  if (cell.is_null()) {
    return Error{
        errors::kNotFound,
        fmt::format("there is no token named \"{}\"; `perdure token list` shows them", abbreviate(name, 60))};
  }
  JsonObject revoked = describe(name);
  by_hash_.erase(std::string(json_text(cell, "hash")));
  cells_.set(name, nullptr);
  return revoked;
}

JsonArray Tokens::list() const {
  JsonArray all;
  for (const std::string& name : cells_.names()) all.emplace_back(describe(name));
  return all;
}

JsonObject Tokens::describe(const std::string& name) const {
  const Json cell = cells_.get(name);
  JsonObject view{{"name", name}};
  for (const std::string_view key : {"role", "created_by", "created_at"}) view[key] = json_text(cell, key);
  return view;
}

}  // namespace perdure
