#include "scheduler/services/tokens.hpp"

#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "engine/dag/params.hpp"
#include "scheduler/runtime/new_run.hpp"

namespace perdure {
namespace {

std::string token_hash(std::string_view token) { return to_hex(sha256({token})); }

JsonObject token_view(const std::string& name, const Json& cell) {
  JsonObject view{{"name", name}};
  for (const std::string_view key : {"role", "created_by", "created_at"}) view[key] = json_text(cell, key);
  return view;
}

}  // namespace

Result<void> Tokens::load() {
  PERDURE_ASSIGN(const auto cells, runtime_.cells().with_prefix(kTokenPrefix));
  by_hash_.clear();
  for (const auto& [name, cell] : cells) {
    if (const auto role = from_name<Role>(json_text(cell, "role")))
      by_hash_[std::string(json_text(cell, "hash"))] = {name, *role};
  }
  return {};
}

Result<std::optional<Caller>> Tokens::identify(std::string_view token) {
  const std::string hash = token_hash(token);
  if (runtime_.peers() != nullptr && !token.empty()) {
    const auto known = by_hash_.find(hash);
    PERDURE_ASSIGN(const Json cell, known == by_hash_.end()
                                        ? Json()
                                        : runtime_.cells().get(kTokenPrefix + known->second.name));
    if (json_text(cell, "hash") != hash) PERDURE_TRY(load());
  }
  const auto found = by_hash_.find(hash);
  return found == by_hash_.end() ? std::nullopt : std::optional(found->second);
}

Result<HoldPtr> Tokens::hold(const std::string& name) const {
  if (runtime_.peers() == nullptr) return nullptr;
  if (HoldPtr held = runtime_.peers()->take(kTokenPrefix + token_hash(name))) return held;
  return Error{errors::kStoreBusy, "another process is changing that token; try again in a moment"};
}

Result<JsonObject> Tokens::create(const std::string& name, Role role, const std::string& creator) {
  if (const std::string fault = check_id(name); !fault.empty()) {
    return Error{errors::kUsage,
                 fmt::format("a token cannot be named \"{}\": {}", abbreviate(name, 60), fault)};
  }
  PERDURE_ASSIGN(const HoldPtr held, hold(name));
  PERDURE_ASSIGN(const Json before, runtime_.cells().get(kTokenPrefix + name));
  if (!before.is_null()) {
    return Error{errors::kConflict,
                 fmt::format("there is already a token named {}; revoke it, or choose another name", name)};
  }
  const std::string token = "perdure_" + random_hex(32);
  const Json cell = JsonObject{{"role", name_of(role)},
                               {"hash", token_hash(token)},
                               {"created_by", creator},
                               {"created_at", format_timestamp(runtime_.loop().now())}};
  PERDURE_TRY(runtime_.cells().set(kTokenPrefix + name, cell));
  by_hash_[token_hash(token)] = {name, role};
  JsonObject created = token_view(name, cell);
  created["token"] = token;
  return created;
}

Result<JsonObject> Tokens::revoke(const std::string& name) {
  PERDURE_ASSIGN(const HoldPtr held, hold(name));
  PERDURE_ASSIGN(const Json cell, runtime_.cells().get(kTokenPrefix + name));
  if (cell.is_null()) {
    return Error{
        errors::kNotFound,
        fmt::format("there is no token named \"{}\"; `perdure token list` shows them", abbreviate(name, 60))};
  }
  PERDURE_TRY(runtime_.cells().set(kTokenPrefix + name, nullptr));
  by_hash_.erase(std::string(json_text(cell, "hash")));
  if (Peers* peers = runtime_.peers()) peers->tell(kNoMember, kRevokedTopic, name);
  return token_view(name, cell);
}

Result<bool> Tokens::has(const std::string& name) const {
  PERDURE_ASSIGN(const Json cell, runtime_.cells().get(kTokenPrefix + name));
  return !cell.is_null();
}

Result<JsonArray> Tokens::list() const {
  PERDURE_ASSIGN(const auto cells, runtime_.cells().with_prefix(kTokenPrefix));
  JsonArray all;
  for (const auto& [name, cell] : cells) all.emplace_back(token_view(name, cell));
  return all;
}

}  // namespace perdure
