// The route of `backfill`.

#include <fmt/core.h>

#include "engine/dag/params.hpp"
#include "operators/secrets/settings.hpp"
#include "scheduler/api/handlers.hpp"
#include "scheduler/api/served_settings.hpp"
#include "scheduler/http/error_json.hpp"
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
      reprocess == Reprocess::kAll || (reprocess == Reprocess::kFailed && tick.state == RunState::kFailed);
  return wanted && has_ended(*tick.state) ? "clear" : "skip";
}

Result<void> clear_tick(Runtime& runtime, const RunRequest& request, Reprocess reprocess) {
  PERDURE_ASSIGN(const auto live, runtime.open(tick_run_id(request.dag->id, *request.tick)));
  if (!request.params.empty()) PERDURE_TRY(check_same_run(live->run, request));
  PERDURE_ASSIGN(const ReopenPlan plan,
                 prepare_reopen(runtime, live->run,
                                {.file = request.dag, .only_failed = reprocess == Reprocess::kFailed}));
  live->backfill_runs = request.backfill_runs;
  runtime.change(*live, request.actor, [&](Decision& decision) { reopen(decision, plan); });
  runtime.drive(*live);
  return {};
}

Result<void> act_on_tick(Runtime& runtime, const RunRequest& request, std::string_view action,
                         Reprocess reprocess) {
  if (action == "create") PERDURE_TRY(start_run(runtime, request));
  return action == "clear" ? clear_tick(runtime, request, reprocess) : Result<void>();
}

struct Backfill {
  Exchange exchange;
  RunRequest request;
  Reprocess reprocess;
  bool dry_run;
  std::vector<BackfillTick> ticks;
  JsonArray rows;
};

Result<JsonObject> take_tick(Runtime& runtime, Backfill& backfill, Timestamp time) {
  const std::string id = tick_run_id(backfill.request.dag->id, time);
  PERDURE_ASSIGN(auto state, state_of_run(runtime, id));  // Again, since other requests come in between.
  const std::string_view action = action_for({time, state}, backfill.reprocess);
  JsonObject row{{"run_id", id}, {"scheduled_at", format_timestamp(time)}, {"action", action}};
  backfill.request.tick = time;
  const auto done =
      backfill.dry_run ? Result<void>() : act_on_tick(runtime, backfill.request, action, backfill.reprocess);
  if (const LiveRun* live = runtime.loaded(id)) state = live->run.state();
  row["state"] = state ? Json(name_of(*state)) : Json();
  if (!done) row["error"] = json_of_error(done.error());
  return row;
}

// A few ticks at a time, so that running tasks and other clients are served meanwhile. A backfill that is cut
// short can be asked for again, since it skips the ticks that have a run.
void go_on(Service& service, const std::shared_ptr<Backfill>& backfill) {
  constexpr std::size_t kTicksAtOnce = 64;
  Runtime& runtime = service.runtime;
  const std::size_t end = std::min(backfill->ticks.size(), backfill->rows.size() + kTicksAtOnce);
  while (backfill->rows.size() < end) {
    auto row = runtime.draining() || !service.takes_work
                   ? Error{errors::kStoreBusy,
                           "the process that holds the store is stopping; ask for the backfill again"}
                   : take_tick(runtime, *backfill, backfill->ticks[backfill->rows.size()].time);
    if (!row) {
      backfill->exchange.responder->send(refusal(row.error()));
      return;
    }
    backfill->rows.emplace_back(*std::move(row));
  }
  if (end < backfill->ticks.size()) {
    runtime.when_durable([&service, backfill] { go_on(service, backfill); });
  } else {
    service.reply(backfill->exchange, JsonObject{{"dag", backfill->request.dag->id},
                                                 {"dry_run", backfill->dry_run},
                                                 {"runs", std::move(backfill->rows)}});
  }
}

}  // namespace

Result<void> post_backfill(Service& service, Exchange& exchange) {
  PERDURE_TRY(check_driver(service.runtime, Driver::kDag));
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
  PERDURE_TRY(check_settings_are_known(service, *request.dag));
  PERDURE_TRY(read_settings(request.dag->secret_names, *service.runtime.environment().snapshot()));
  PERDURE_ASSIGN(const auto ticks, ticks_between(service, *request.dag, *from, *to));
  if (!dry_run) {
    std::size_t more = 0;
    for (const BackfillTick& tick : ticks) more += action_for(tick, *reprocess) == "skip" ? 0 : 1;
    PERDURE_TRY(check_room(service.runtime, service.queue_size, more));
    service.note_change(exchange, "backfill", fmt::format("{} {}..{}", request.dag->id, *from, *to));
  }
  go_on(service,
        std::make_shared<Backfill>(Backfill{exchange, std::move(request), *reprocess, dry_run, ticks}));
  return {};
}

}  // namespace perdure
