// The routes of pools and tokens, and the record of who changed them.

#include <fmt/format.h>

#include "engine/base/text.hpp"
#include "engine/dag/ids.hpp"
#include "scheduler/api/change_log.hpp"
#include "scheduler/api/handlers.hpp"
#include "scheduler/api/run_filter.hpp"
#include "scheduler/commands/request_reads.hpp"
#include "scheduler/runtime/metadata_table.hpp"
#include "scheduler/services/changes.hpp"
#include "scheduler/services/tokens.hpp"

namespace perdure {
namespace {

JsonObject pool_view(std::string_view name, const Dispatcher::PoolUse& use) {
  return {{"name", name}, {"size", use.size}, {"running", use.running}, {"queued", use.queued}};
}

Tokens::Done noting(const Exchange& exchange, ChangeLog& changes, const char* action, std::string subject,
                    int status) {
  return [&changes, caller = exchange.caller, reply = exchange.reply, action, subject = std::move(subject),
          status](const Result<JsonObject>& token) {
    if (!token) return reply.refuse(token.error());
    changes.note(caller, action, subject);
    reply.send(*token, status);
  };
}

}  // namespace

Result<void> list_pools(Exchange& exchange, Runtime& runtime, MetadataTable& pools) {
  PERDURE_TRY(exchange.inputs.finish());
  const auto show = [reply = exchange.reply](const auto& all) {
    if (!all) return reply.refuse(all.error());
    JsonArray views;
    for (const auto& [name, use] : *all) views.emplace_back(pool_view(name, use));
    reply.send(JsonObject{{"pools", std::move(views)}});
  };
  pools.catch_up(std::nullopt, [&runtime, show] { runtime.count_pools(show); });
  return {};
}

Result<void> post_pool(Exchange& exchange, Runtime& runtime, MetadataTable& pools, ChangeLog& changes) {
  const std::string& name = exchange.ids[0];
  const std::optional<std::uint32_t> size = exchange.inputs.number("size");
  PERDURE_TRY(exchange.inputs.finish());
  if (!size) return Error{errors::kUsage, R"(the request needs a "size")"};
  if (const std::string fault = check_task_id(name); !fault.empty()) {
    return Error{errors::kUsage,
                 fmt::format("a pool cannot be named \"{}\": {}", abbreviate(name, 60), fault)};
  }
  pools.catch_up(name, [&runtime, &pools, &changes, name, slots = *size, caller = exchange.caller,
                        reply = exchange.reply] {
    pools.set(name, slots);
    changes.note(caller, "size_pool", fmt::format("{}={}", name, slots));
    runtime.steer([&](Dispatcher& dispatcher) { dispatcher.size_pool(name, slots); });
    runtime.count_pools([name, reply](const auto& all) {
      all ? reply.send(pool_view(name, all->at(name))) : reply.refuse(all.error());
    });
  });
  return {};
}

Result<void> get_caller(Exchange& exchange) {
  PERDURE_TRY(exchange.inputs.finish());
  JsonObject view{{"name", exchange.caller}};
  exchange.roles.write_to(view);
  exchange.reply.send(view);
  return {};
}

Result<void> list_tokens(Exchange& exchange, Tokens& tokens) {
  PERDURE_TRY(exchange.inputs.finish());
  tokens.refresh(std::nullopt,
                 [&tokens, reply = exchange.reply] { reply.send(JsonObject{{"tokens", tokens.list()}}); });
  return {};
}

Result<void> post_token(Exchange& exchange, Tokens& tokens, ChangeLog& changes) {
  const std::string name = exchange.inputs.text("name").value_or("");
  const std::optional<std::string> only = exchange.inputs.text("role");
  const std::optional<std::vector<std::string>> several = exchange.inputs.texts("roles");
  PERDURE_TRY(exchange.inputs.finish());
  if (only && several) return Error{errors::kUsage, R"(give "role" or "roles", and not both)"};
  const std::optional<Roles> roles = Roles::named(several.value_or(std::vector{only.value_or("")}));
  if (!roles) {
    return Error{errors::kUsage, fmt::format("a token needs a role, or several, and each must be one of {}",
                                             fmt::join(names_of(Role{}), ", "))};
  }
  const std::string subject = fmt::format("{}={}", name, fmt::join(roles->listed(), ","));
  tokens.create(name, *roles, exchange.caller, noting(exchange, changes, "create_token", subject, 201));
  return {};
}

Result<void> post_revoke(Exchange& exchange, Tokens& tokens, ChangeLog& changes) {
  PERDURE_TRY(exchange.inputs.finish());
  tokens.revoke(exchange.ids[0], noting(exchange, changes, "revoke_token", exchange.ids[0], 200));
  return {};
}

Result<void> list_changes(Exchange& exchange, RequestReads& reads) {
  PERDURE_ASSIGN(const std::size_t limit, take_limit(exchange.inputs));
  const std::optional<std::string> cursor = exchange.inputs.text("cursor");
  PERDURE_TRY(exchange.inputs.finish());
  const auto read = [&store = reads.store(), limit, cursor](RunReader& /*reader*/) -> Result<std::string> {
    PERDURE_ASSIGN(const auto page, store.metadata_before(kChangePrefix, cursor, limit + 1));
    const bool has_more = page.size() > limit;
    const auto oldest = std::next(page.begin(), has_more ? 1 : 0);
    JsonArray changes;
    for (auto next = page.end(); next != oldest;) {
      if (auto change = parse_json((--next)->second)) changes.push_back(*std::move(change));
    }
    const Json next = has_more ? Json(oldest->first.substr(kChangePrefix.size())) : Json();
    return to_json(JsonObject{{"changes", std::move(changes)}, {"next_cursor", next}});
  };
  reads.request(kAnyThread, read,
                [reply = exchange.reply](Result<std::string> text) { reply.send_read(std::move(text)); });
  return {};
}

}  // namespace perdure
