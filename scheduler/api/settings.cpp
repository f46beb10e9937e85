// The routes of pools and tokens, and the record of who changed them.

#include <fmt/format.h>

#include "engine/base/text.hpp"
#include "engine/dag/ids.hpp"
#include "scheduler/api/handlers.hpp"
#include "scheduler/api/run_filter.hpp"

namespace perdure {
namespace {

JsonObject pool_view(std::string_view name, const Dispatcher::PoolUse& use) {
  return {{"name", name}, {"size", use.size}, {"running", use.running}, {"queued", use.queued}};
}

}  // namespace

Result<void> list_pools(Service& service, Exchange& exchange) {
  PERDURE_TRY(exchange.inputs.finish());
  service.pools.catch_up();
  PERDURE_ASSIGN(const auto all, service.runtime.pools());
  JsonArray pools;
  for (const auto& [name, use] : all) pools.emplace_back(pool_view(name, use));
  service.reply(exchange, JsonObject{{"pools", std::move(pools)}});
  return {};
}

Result<void> post_pool(Service& service, Exchange& exchange) {
  const std::string& name = exchange.ids[0];
  const std::optional<std::uint32_t> size = exchange.inputs.number("size");
  PERDURE_TRY(exchange.inputs.finish());
  if (!size) return Error{errors::kUsage, R"(the request needs a "size")"};
  if (const std::string fault = check_task_id(name); !fault.empty()) {
    return Error{errors::kUsage,
                 fmt::format("a pool cannot be named \"{}\": {}", abbreviate(name, 60), fault)};
  }
  service.pools.catch_up(name);
  service.pools.set(name, *size);
  service.note_change(exchange, "size_pool", fmt::format("{}={}", name, *size));
  service.runtime.steer([&](Dispatcher& dispatcher) { dispatcher.size_pool(name, *size); });
  PERDURE_ASSIGN(const auto all, service.runtime.pools());
  service.reply(exchange, pool_view(name, all.at(name)));
  return {};
}

Result<void> get_caller(Service& service, Exchange& exchange) {
  PERDURE_TRY(exchange.inputs.finish());
  service.reply(exchange, JsonObject{{"name", exchange.caller}, {"role", name_of(exchange.role)}});
  return {};
}

Result<void> list_tokens(Service& service, Exchange& exchange) {
  PERDURE_TRY(exchange.inputs.finish());
  PERDURE_ASSIGN(JsonArray tokens, service.tokens.list());
  service.reply(exchange, JsonObject{{"tokens", std::move(tokens)}});
  return {};
}

Result<void> post_token(Service& service, Exchange& exchange) {
  const std::string name = exchange.inputs.text("name").value_or("");
  const std::optional<Role> role = from_name<Role>(exchange.inputs.text("role").value_or(""));
  PERDURE_TRY(exchange.inputs.finish());
  if (!role)
    return Error{errors::kUsage,
                 fmt::format("a token needs a role: one of {}", fmt::join(names_of(Role{}), ", "))};
  PERDURE_ASSIGN(JsonObject created, service.tokens.create(name, *role, exchange.caller));
  service.note_change(exchange, "create_token", fmt::format("{}={}", name, name_of(*role)));
  service.reply(exchange, std::move(created), 201);
  return {};
}

Result<void> post_revoke(Service& service, Exchange& exchange) {
  PERDURE_TRY(exchange.inputs.finish());
  PERDURE_ASSIGN(JsonObject revoked, service.tokens.revoke(exchange.ids[0]));
  service.note_change(exchange, "revoke_token", exchange.ids[0]);
  service.turn_away(exchange.ids[0]);
  service.reply(exchange, std::move(revoked));
  return {};
}

Result<void> list_changes(Service& service, Exchange& exchange) {
  PERDURE_ASSIGN(const std::size_t limit, take_limit(exchange.inputs));
  const std::optional<std::string> cursor = exchange.inputs.text("cursor");
  PERDURE_TRY(exchange.inputs.finish());
  service.reply_from_store(exchange, [&store = service.runtime.store(), limit, cursor]() -> Result<Json> {
    PERDURE_ASSIGN(const auto cells, store.cells(kChangePrefix));
    auto end = cursor ? cells.lower_bound(std::string(kChangePrefix) + *cursor) : cells.end();
    JsonArray changes;
    while (end != cells.begin() && changes.size() < limit) {
      if (auto change = parse_json((--end)->second)) changes.push_back(*std::move(change));
    }
    const Json next = end == cells.begin() ? Json() : Json(end->first.substr(kChangePrefix.size()));
    return JsonObject{{"changes", std::move(changes)}, {"next_cursor", next}};
  });
  return {};
}

}  // namespace perdure
