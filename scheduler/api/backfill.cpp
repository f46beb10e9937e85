// The route of `backfill`.

#include <fmt/core.h>

#include "engine/dag/params.hpp"
#include "scheduler/api/handlers.hpp"
#include "scheduler/runtime/new_run.hpp"

namespace perdure {
namespace {

enum class Reprocess : std::uint8_t { kNone, kFailed, kAll };
constexpr auto names_of(Reprocess) { return names("none", "failed", "all"); }

struct BackfillTick {
  Timestamp time;
  std::optional<RunState> state;  // Of the run that it has.
};

// Ticks that are yet to come are left to the schedule.
Result<std::vector<BackfillTick>> ticks_between(Service& service, const Dag& dag, const std::string& from,
                                                const std::string& to) {
  const Calendar& calendar = dag.calendar;
  if (!calendar.schedule) {
    return Error{errors::kConflict,
                 fmt::format("{0} has no schedule, so it has no ticks; `perdure trigger {0} --date D` "
                             "runs it for one date",
                             dag.id)};
  }
  PERDURE_ASSIGN(const Timestamp first, calendar.zone.start_of(from));
  PERDURE_ASSIGN(const Timestamp last, calendar.zone.end_of(to));
  if (last < first)
    return Error{errors::kUsage, fmt::format("the backfill's end, {}, is before its start, {}", to, from)};
  const Timestamp end = std::min(last, service.runtime.loop().now());
  std::vector<BackfillTick> ticks;
  for (auto tick = calendar.schedule->next_after(first - Duration(1)); tick && *tick <= end;
       tick = calendar.schedule->next_after(*tick)) {
    if (ticks.size() == Limits::kUnfinishedRuns) {
      return Error{errors::kUsage, fmt::format("that is more than {} ticks; backfill a part at a time",
                                               Limits::kUnfinishedRuns)};
    }
    PERDURE_ASSIGN(const auto state, state_of_run(service.runtime, tick_run_id(dag.id, *tick)));
    ticks.push_back({*tick, state});
  }
  return ticks;
}

std::string_view action_for(const BackfillTick& tick, Reprocess reprocess) {
  if (!tick.state) return "create";
  const bool wanted =
      reprocess == Reprocess::kAll || (reprocess == Reprocess::kFailed && tick.state != RunState::kSuccess);
  return wanted && has_ended(*tick.state) ? "clear" : "skip";
}

Result<void> clear_tick(Runtime& runtime, const RunRequest& request, Reprocess reprocess) {
  PERDURE_ASSIGN(const auto live, runtime.open(tick_run_id(request.dag->id, *request.tick)));
  if (!request.params.empty()) PERDURE_TRY(check_same_run(live->run, request));
  PERDURE_ASSIGN(const ReopenPlan plan,
                 prepare_reopen(runtime.reader(), live->run,
                                {.file = request.dag, .only_failed = reprocess == Reprocess::kFailed}));
  live->backfill_runs = request.backfill_runs;
  runtime.change(*live, request.actor, [&](Decision& decision) { reopen(decision, plan); });
  runtime.carry_on(*live);
  return {};
}

Result<void> act_on_tick(Runtime& runtime, const RunRequest& request, std::string_view action,
                         Reprocess reprocess) {
  if (action == "create") PERDURE_TRY(start_run(runtime, request));
  return action == "clear" ? clear_tick(runtime, request, reprocess) : Result<void>();
}

}  // namespace

Result<void> post_backfill(Service& service, Exchange& exchange) {
  Inputs& inputs = exchange.inputs;
  const std::optional<std::string> from = inputs.text("from");
  const std::optional<std::string> to = inputs.text("to");
  const auto reprocess = from_name<Reprocess>(inputs.text("reprocess").value_or("none"));
  const bool dry_run = inputs.flag("dry_run");
  RunRequest request{.params = inputs.object("params").value_or(JsonObject()),
                     .actor = exchange.caller,
                     .backfill_runs = inputs.number("max_active_runs").value_or(Limits::kPastRunsAtOnce)};
  PERDURE_TRY(inputs.finish());
  if (!from || !to) return Error{errors::kUsage, "a backfill needs both --from and --to"};
  if (!reprocess) return Error{errors::kUsage, "--reprocess takes failed or all"};
  if (request.backfill_runs == 0) return Error{errors::kUsage, "--max-active-runs must be at least 1"};
  PERDURE_ASSIGN(request.dag, service.catalog.find(exchange.ids[0]));
  PERDURE_TRY(resolve_params(*request.dag, request.params));
  PERDURE_ASSIGN(const auto ticks, ticks_between(service, *request.dag, *from, *to));
  if (!dry_run) {
    std::size_t more = 0;
    for (const BackfillTick& tick : ticks) more += action_for(tick, *reprocess) == "skip" ? 0 : 1;
    PERDURE_TRY(check_room(service.runtime, service.queue_size, more));
    service.note_change(exchange, "backfill", fmt::format("{} {}..{}", request.dag->id, *from, *to));
  }
  JsonArray runs;
  for (const BackfillTick& tick : ticks) {
    request.tick = tick.time;
    const std::string_view action = action_for(tick, *reprocess);
    JsonObject row{{"run_id", tick_run_id(request.dag->id, tick.time)},
                   {"scheduled_at", format_timestamp(tick.time)},
                   {"action", action},
                   {"state", tick.state ? Json(name_of(*tick.state)) : Json()}};
    if (const auto done =
            dry_run ? Result<void>() : act_on_tick(service.runtime, request, action, *reprocess);
        !done) {
      row["error"] = JsonObject{{"type", done.error().type}, {"message", done.error().message}};
    } else if (const LiveRun* live = service.runtime.loaded(tick_run_id(request.dag->id, tick.time))) {
      row["state"] = name_of(live->run.state());
    }
    runs.emplace_back(std::move(row));
  }
  service.reply(exchange,
                JsonObject{{"dag", request.dag->id}, {"dry_run", dry_run}, {"runs", std::move(runs)}});
  return {};
}

}  // namespace perdure
