#include "scheduler/services/tokens.hpp"

#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "engine/dag/params.hpp"
#include "scheduler/runtime/new_run.hpp"

namespace perdure {
namespace {

std::string token_hash(std::string_view token) { return to_hex(sha256({token})); }

// A token of format 1 has only `role`.
std::optional<Roles> roles_of_token(const Json& meta) {
  const Json* listed = json_member(meta, "roles");
  if (listed == nullptr || !listed->is_array()) return Roles::named({std::string(json_text(meta, "role"))});
  std::vector<std::string> given;
  for (const Json& name : listed->get_array()) given.push_back(json_to_text(name));
  return Roles::named(given);
}

JsonObject token_view(const std::string& name, const Json& meta) {
  JsonObject view{{"name", name}};
  if (const auto roles = roles_of_token(meta)) roles->write_to(view);
  for (const std::string_view key : {"created_by", "created_at"}) view[key] = json_text(meta, key);
  return view;
}

}  // namespace

Tokens::Tokens(Runtime& runtime, std::function<void(const std::string&)> on_revoked)
    : runtime_(runtime), stored_(runtime, kTokenPrefix), on_revoked_(std::move(on_revoked)) {
  stored_.follow([this](const std::string& name) { index(name); });
}

Result<void> Tokens::load() {
  PERDURE_TRY(stored_.load());
  for (const std::string& name : stored_.names()) index(name);
  return {};
}

void Tokens::index(const std::string& name) {
  if (const auto earlier = hashes_.extract(name)) {
    by_hash_.erase(earlier.mapped());
    on_revoked_(name);
  }
  const Json stored = stored_.get(name);
  if (const auto roles = roles_of_token(stored))
    by_hash_[hashes_[name] = json_text(stored, "hash")] = {name, *roles};
}

void Tokens::refresh(std::optional<std::string_view> token, std::function<void()> done) {
  const std::optional<Caller> known = token ? identify(*token) : std::nullopt;
  stored_.catch_up(known ? std::optional(known->name) : std::nullopt, std::move(done));
}

std::optional<Caller> Tokens::identify(std::string_view token) const {
  const auto found = by_hash_.find(token_hash(token));
  return found == by_hash_.end() ? std::nullopt : std::optional(found->second);
}

void Tokens::change(const std::string& name, const std::function<Result<JsonObject>()>& decide,
                    const Done& done) {
  runtime_.coordinator().lock(kTokenPrefix + token_hash(name), [this, name, decide,
                                                                done](const LockPtr& lock) {
    if (!lock)
      return done(Error{errors::kStoreBusy, "another process is changing that token; try again in a moment"});
    stored_.catch_up(name, [lock, decide, done] { done(decide()); });
  });
}

void Tokens::create(const std::string& name, Roles roles, const std::string& creator, const Done& done) {
  if (const std::string fault = check_id(name); !fault.empty())
    return done(Error{errors::kUsage,
                      fmt::format("a token cannot be named \"{}\": {}", abbreviate(name, 60), fault)});
  const auto decide = [this, name, roles, creator]() -> Result<JsonObject> {
    if (has(name)) {
      return Error{errors::kConflict,
                   fmt::format("there is already a token named {}; revoke it, or choose another name", name)};
    }
    const std::string token = "perdure_" + random_hex(32);
    JsonObject meta{{"hash", token_hash(token)},
                    {"created_by", creator},
                    {"created_at", format_timestamp(runtime_.loop().now())}};
    roles.write_to(meta);
    stored_.set(name, std::move(meta));
    index(name);
    JsonObject created = token_view(name, stored_.get(name));
    created["token"] = token;
    return created;
  };
  change(name, decide, done);
}

void Tokens::revoke(const std::string& name, const Done& done) {
  const auto decide = [this, name]() -> Result<JsonObject> {
    if (!has(name)) {
      return Error{errors::kNotFound,
                   fmt::format("there is no token named \"{}\"; `perdure token list` shows them",
                               abbreviate(name, 60))};
    }
    JsonObject revoked = token_view(name, stored_.get(name));
    stored_.set(name, nullptr);
    index(name);
    return revoked;
  };
  change(name, decide, done);
}

JsonArray Tokens::list() const {
  JsonArray all;
  for (const std::string& name : stored_.names()) all.emplace_back(token_view(name, stored_.get(name)));
  return all;
}

}  // namespace perdure
