// The routes of `purge` and `backup`.

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/purge_age.hpp"
#include "scheduler/api/change_log.hpp"
#include "scheduler/api/handlers.hpp"
#include "scheduler/api/run_filter.hpp"
#include "scheduler/commands/request_reads.hpp"
#include "scheduler/http/error_json.hpp"
#include "scheduler/runtime/session_rows.hpp"
#include "scheduler/services/catalog.hpp"
#include "scheduler/services/maintenance/retention.hpp"
#include "scheduler/views/sessions.hpp"

namespace perdure {
namespace {

Result<Timestamp> purge_bound(const std::string& older_than, Timestamp now) {
  if (const auto doubt = doubt_about_purge_age(older_than))
    return Error{errors::kUsage, "older_than " + *doubt};
  PERDURE_ASSIGN(const Timestamp bound, moment_of("older_than", older_than, now));
  if (bound <= now) return bound;
  return Error{
      errors::kUsage,
      fmt::format("older_than: {} is still to come; `0s` takes every run that has ended", older_than)};
}

JsonObject purge_view(const PurgeReport& report, bool dry_run) {
  JsonArray refused;
  for (const auto& [run_id, error] : report.refused_runs)
    refused.emplace_back(JsonObject{{"run_id", run_id}, {"error", json_of_error(error)}});
  return {{"dry_run", dry_run},
          {"purged", report.purged},
          {"purged_runs", JsonArray(report.purged_runs.begin(), report.purged_runs.end())},
          {"refused", report.refused},
          {"refused_runs", std::move(refused)}};
}

void purge_and_reply(Purger& purger, PurgeOrder order, const Reply& reply) {
  const bool is_named = order.run_id.has_value();
  const bool lacks_retention = !is_named && order.sweeps.empty() && order.of_session.empty();
  const bool dry_run = order.dry_run;
  purger.start(
      std::move(order), [reply, is_named, lacks_retention, dry_run](const Result<PurgeReport>& report) {
        if (!report || (is_named && report->refused > 0))
          return reply.refuse(report ? report->refused_runs.front().second : report.error());
        JsonObject view = purge_view(*report, dry_run);
        if (lacks_retention)
          view["warnings"] = JsonArray{"there is no `retention` to apply; name a run, or give --older-than"};
        reply.send(std::move(view));
      });
}

Result<std::vector<std::string>> runs_of_session(const Store& store, const std::string& dag,
                                                 const std::string& key) {
  std::set<std::string> runs;
  for (const auto read : {read_session_turns, read_session_queue}) {
    PERDURE_ASSIGN(const auto members, read(store, session_id_of(dag, key), SIZE_MAX));
    for (const SessionMember& member : members) runs.insert(member.task.run_id);
  }
  if (runs.empty()) return no_such_session(dag, key);
  return std::vector(runs.rbegin(), runs.rend());
}

void purge_session(Exchange& exchange, RequestReads& reads, Purger& purger, PurgeOrder order,
                   const std::string& dag, const std::string& key) {
  reads.request(
      kAnyThread,
      [&store = reads.store(), dag, key](RunReader& /*reader*/) { return runs_of_session(store, dag, key); },
      [&purger, order = std::move(order),
       reply = exchange.reply](Result<std::vector<std::string>> runs) mutable {
        if (!runs) return reply.refuse(runs.error());
        order.of_session = *std::move(runs);
        purge_and_reply(purger, std::move(order), reply);
      });
}

}  // namespace

Result<void> post_purge(Exchange& exchange, const EventLoop& loop, RequestReads& reads, Catalog& catalog,
                        Retention& retention, Purger& purger) {
  Inputs& inputs = exchange.inputs;
  PurgeOrder order{
      .run_id = inputs.text("run_id"), .actor = exchange.caller, .dry_run = inputs.flag("dry_run")};
  const std::optional<std::string> dag = inputs.text("dag");
  const std::optional<std::string> older_than = inputs.text("older_than");
  PERDURE_ASSIGN(const std::vector<RunState> states, take_states(inputs));
  const std::optional<std::string> session = inputs.text("session");
  PERDURE_TRY(inputs.finish());
  if (session) {
    if (!dag || order.run_id || older_than || !states.empty())
      return Error{errors::kUsage, "a session to purge goes with its DAG, and with no run or other filter"};
    purge_session(exchange, reads, purger, std::move(order), *dag, *session);
    return {};
  }
  if (order.run_id && (dag || older_than || !states.empty()))
    return Error{errors::kUsage, "purge takes a run, or in its place filters, but not both"};
  if (!std::ranges::all_of(states, [](RunState state) { return has_ended(state); }))
    return Error{errors::kUsage, "only runs that have ended can be purged: success, failed or cancelled"};
  if (older_than) {
    PERDURE_ASSIGN(const Timestamp bound, purge_bound(*older_than, loop.now()));
    order.sweeps = {sweep_of(dag, states, bound)};
  } else if (!order.run_id) {
    // If the folder cannot be read, what it last said stands.
    static_cast<void>(catalog.load_remembered());
    order.sweeps = retention.sweeps(dag, states);
    order.cause = PurgeCause::kRetention;
  }
  if (!dag) {
    purge_and_reply(purger, std::move(order), exchange.reply);
    return {};
  }
  const auto check = [&store = reads.store(), dag](RunReader& /*reader*/) {
    return check_has_runs(store, *dag);
  };
  reads.request(kAnyThread, check, [&purger, order, reply = exchange.reply](const Result<void>& has_runs) {
    if (!has_runs) return reply.refuse(has_runs.error());
    purge_and_reply(purger, order, reply);
  });
  return {};
}

Result<void> post_backup(Exchange& exchange, const Runtime& runtime, MaintenanceLane& lane,
                         ChangeLog& changes) {
  const std::string directory = exchange.inputs.text("directory").value_or("");
  PERDURE_TRY(exchange.inputs.finish());
  if (!directory.starts_with('/') || directory.find('\0') != std::string::npos) {
    return Error{errors::kUsage,
                 R"(the request needs a "directory": an absolute path on the machine that has the store)"};
  }
  const Timestamp now = runtime.loop().now();
  // The request stays on the loop, and only this pointer goes to the other thread and back.
  const auto finish = std::make_shared<std::function<void(const Result<std::uint64_t>&)>>(
      [&changes, reply = exchange.reply, caller = exchange.caller, directory,
       now](const Result<std::uint64_t>& bytes) {
        if (!bytes) return reply.refuse(bytes.error());
        changes.note(caller, "backup", directory);
        reply.send(
            JsonObject{{"directory", directory}, {"created_at", format_timestamp(now)}, {"bytes", *bytes}},
            201);
      });
  lane.submit([&store = runtime.store(), finish, directory, now](RunReader& /*reader*/) {
    return [finish, bytes = store.back_up(directory, now)] { (*finish)(bytes); };
  });
  return {};
}

}  // namespace perdure
