// The routes of `purge` and `backup`.

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/purge_age.hpp"
#include "scheduler/api/handlers.hpp"
#include "scheduler/api/run_filter.hpp"
#include "scheduler/http/error_json.hpp"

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

Result<PurgeOrder> take_purge_order(Service& service, Exchange& exchange) {
  Inputs& inputs = exchange.inputs;
  PurgeOrder order{
      .run_id = inputs.text("run_id"), .actor = exchange.caller, .dry_run = inputs.flag("dry_run")};
  const std::optional<std::string> dag = inputs.text("dag");
  const std::optional<std::string> older_than = inputs.text("older_than");
  PERDURE_ASSIGN(const std::vector<RunState> states, take_states(inputs));
  PERDURE_TRY(inputs.finish());
  if (order.run_id && (dag || older_than || !states.empty()))
    return Error{errors::kUsage, "purge takes a run, or in its place filters, but not both"};
  if (order.run_id) return order;
  if (!std::ranges::all_of(states, [](RunState state) { return has_ended(state); }))
    return Error{errors::kUsage, "only runs that have ended can be purged: success, failed or cancelled"};
  if (dag) PERDURE_TRY(check_has_runs(service.runtime.store(), *dag));
  if (older_than) {
    PERDURE_ASSIGN(const Timestamp bound, purge_bound(*older_than, service.runtime.loop().now()));
    order.sweeps = {sweep_of(dag, states, bound)};
    return order;
  }
  // If the folder cannot be read, what it last said stands.
  static_cast<void>(service.catalog.load_remembered());
  order.sweeps = service.retention.sweeps(dag, states);
  order.cause = PurgeCause::kRetention;
  return order;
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

}  // namespace

Result<void> post_purge(Service& service, Exchange& exchange) {
  PERDURE_ASSIGN(PurgeOrder order, take_purge_order(service, exchange));
  const bool is_named = order.run_id.has_value();
  const bool lacks_retention = !is_named && order.sweeps.empty();
  const bool dry_run = order.dry_run;
  service.purger.start(std::move(order), [&service, exchange, is_named, lacks_retention,
                                          dry_run](const Result<PurgeReport>& report) {
    if (!report || (is_named && report->refused > 0)) {
      exchange.responder->send(refusal(report ? report->refused_runs.front().second : report.error()));
      return;
    }
    JsonObject view = purge_view(*report, dry_run);
    if (lacks_retention)
      view["warnings"] = JsonArray{"there is no `retention` to apply; name a run, or give --older-than"};
    service.reply(exchange, std::move(view));
  });
  return {};
}

Result<void> post_backup(Service& service, Exchange& exchange) {
  const std::string directory = exchange.inputs.text("directory").value_or("");
  PERDURE_TRY(exchange.inputs.finish());
  if (!directory.starts_with('/') || directory.find('\0') != std::string::npos) {
    return Error{errors::kUsage,
                 R"(the request needs a "directory": an absolute path on the machine that has the store)"};
  }
  const Timestamp now = service.runtime.loop().now();
  service.upkeep.submit([&service, &store = service.runtime.store(), exchange, directory, now](RunReader&) {
    return [&service, exchange, directory, now, bytes = store.back_up(directory, now)] {
      if (!bytes) {
        exchange.responder->send(refusal(bytes.error()));
        return;
      }
      service.note_change(exchange, "backup", directory);
      service.reply(
          exchange,
          JsonObject{{"directory", directory}, {"created_at", format_timestamp(now)}, {"bytes", *bytes}},
          201);
    };
  });
  return {};
}

}  // namespace perdure
