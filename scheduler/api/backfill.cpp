#include "scheduler/api/backfill.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/dag/params.hpp"
#include "operators/secrets/settings.hpp"
#include "scheduler/api/handlers.hpp"
#include "scheduler/commands/settings.hpp"
#include "scheduler/http/error_json.hpp"
#include "scheduler/runtime/new_run.hpp"

namespace perdure {
namespace {

enum class Reprocess : std::uint8_t { kNone, kFailed, kAll };
constexpr auto names_of(Reprocess) { return names("none", "failed", "all"); }

enum class TickAction : std::uint8_t { kSkip, kCreate, kClear };
constexpr auto names_of(TickAction) { return names("skip", "create", "clear"); }

struct BackfillTick {
  Timestamp time;
  std::string run_id;
  std::optional<RunState> state;  // Of the run that it has.
  TickAction action = TickAction::kSkip;
  std::optional<Error> error;
};

struct BackfillPeriod {
  std::string from;
  std::string to;
  Reprocess reprocess = Reprocess::kNone;
};

TickAction action_for(std::optional<RunState> state, Reprocess reprocess) {
  if (!state) return TickAction::kCreate;
  const bool wanted =
      reprocess == Reprocess::kAll || (reprocess == Reprocess::kFailed && state == RunState::kFailed);
  return wanted && has_ended(*state) ? TickAction::kClear : TickAction::kSkip;
}

// Ticks that are yet to come are left to the schedule.
Result<std::vector<BackfillTick>> read_ticks(const Store& store, const Dag& dag, const BackfillPeriod& period,
                                             Timestamp now) {
  const Calendar& calendar = dag.calendar;
  if (!calendar.schedule) {
    return Error{errors::kConflict,
                 fmt::format("{0} has no schedule, so it has no ticks; `perdure trigger {0} --date D` "
                             "runs it for one date",
                             dag.id)};
  }
  PERDURE_ASSIGN(const Timestamp first, calendar.zone.start_of(period.from));
  PERDURE_ASSIGN(const Timestamp last, calendar.zone.end_of(period.to));
  if (last < first) {
    return Error{errors::kUsage,
                 fmt::format("the backfill's end, {}, is before its start, {}", period.to, period.from)};
  }
  std::vector<BackfillTick> ticks;
  for (auto tick = calendar.schedule->next_after(first - Duration(1)); tick && *tick <= std::min(last, now);
       tick = calendar.schedule->next_after(*tick)) {
    if (ticks.size() == Limits::kUnfinishedRuns) {
      return Error{errors::kUsage, fmt::format("that is more than {} ticks; backfill a part at a time",
                                               Limits::kUnfinishedRuns)};
    }
    ticks.push_back({*tick, tick_run_id(dag.id, *tick)});
  }
  for (BackfillTick& tick : ticks) {
    PERDURE_ASSIGN(const auto stored, store.find(tick.run_id));
    if (stored) tick.state = stored->summary.state;
    tick.action = action_for(tick.state, period.reprocess);
  }
  return ticks;
}

CommandAction command_for(const BackfillTick& tick, const StartCommand& start, Reprocess reprocess) {
  if (tick.action == TickAction::kClear) {
    return ReopenCommand{.is_clear = true,
                         .request = {.file = start.dag,
                                     .only_failed = reprocess == Reprocess::kFailed,
                                     .backfill_runs = start.backfill_runs},
                         .params = start.params};
  }
  StartCommand of_tick = start;
  of_tick.tick = tick.time;
  return of_tick;
}

// Other requests come in between, and may have made the run or set it going.
void note_outcome(BackfillTick& tick, const Result<CommandOutcome>& outcome) {
  if (outcome && outcome->live) tick.state = outcome->live->run.state();
  const bool was_overtaken = outcome ? tick.action == TickAction::kCreate && !outcome->created
                                     : outcome.error().type == errors::kNoMatchingTask;
  if (was_overtaken) {
    tick.action = TickAction::kSkip;
  } else if (!outcome) {
    tick.error = outcome.error();
  }
}

JsonObject tick_view(const BackfillTick& tick) {
  JsonObject row{{"run_id", tick.run_id},
                 {"scheduled_at", format_timestamp(tick.time)},
                 {"action", name_of(tick.action)},
                 {"state", tick.state ? Json(name_of(*tick.state)) : Json()}};
  if (tick.error) row["error"] = json_of_error(*tick.error);
  return row;
}

}  // namespace

struct Backfills::Order {
  Reply reply;
  std::string caller;
  StartCommand start;  // Of every tick.
  BackfillPeriod period;
  bool dry_run = false;
  std::vector<BackfillTick> ticks;
  std::size_t next = 0;
};

Result<void> Backfills::begin(const std::shared_ptr<Order>& order, const std::string& dag_id) {
  PERDURE_TRY(check_driver(runtime_, Driver::kDag));
  files_.find(dag_id, [this, order](Result<std::shared_ptr<const Dag>> dag) {
    if (!dag) return order->reply.refuse(dag.error());
    order->start.dag = *std::move(dag);
    commands_.consult_daemons({.action = order->start}, [this, order](const Result<RunCommand>& masked) {
      if (!masked) return order->reply.refuse(masked.error());
      order->start = std::get<StartCommand>(masked->action);
      if (const Result<void> found = find_ticks(order); !found) order->reply.refuse(found.error());
    });
  });
  return {};
}

Result<void> Backfills::find_ticks(const std::shared_ptr<Order>& order) {
  const std::shared_ptr<const Dag> dag = order->start.dag;
  const SettingSource settings = SettingSource::of(runtime_, mode_);
  PERDURE_TRY(resolve_params(*dag, order->start.params));
  PERDURE_TRY(settings.check_are_known(*dag));
  PERDURE_TRY(read_settings(dag->secret_names, *settings.variables));
  const auto read = [&store = reads_.store(), dag, period = order->period, now = runtime_.loop().now()](
                        RunReader& /*reader*/) { return read_ticks(store, *dag, period, now); };
  reads_.request("backfill of " + dag->id, read, [this, order](Result<std::vector<BackfillTick>> ticks) {
    if (!ticks) return order->reply.refuse(ticks.error());
    order->ticks = *std::move(ticks);
    runtime_.ownership().count_unfinished(
        std::nullopt, [this, order](const Result<Ownership::Count>& unfinished) {
          const Result<void> admitted = unfinished ? admit(*order, (*unfinished)()) : unfinished.error();
          admitted ? take_next_tick(order) : order->reply.refuse(admitted.error());
        });
  });
  return {};
}

Result<void> Backfills::admit(const Order& order, std::size_t unfinished) {
  if (order.dry_run) return {};
  const auto skipped = std::ranges::count(order.ticks, TickAction::kSkip, &BackfillTick::action);
  PERDURE_TRY(
      check_room(unfinished, mode_.queue_size, order.ticks.size() - static_cast<std::size_t>(skipped)));
  changes_.note(order.caller, "backfill",
                fmt::format("{} {}..{}", order.start.dag->id, order.period.from, order.period.to));
  return {};
}

// One at a time, so that the runs are queued in the order of their ticks.
void Backfills::take_next_tick(const std::shared_ptr<Order>& order) {
  const std::vector<BackfillTick>& ticks = order->ticks;
  while (order->next < ticks.size() && (order->dry_run || ticks[order->next].action == TickAction::kSkip))
    ++order->next;
  if (order->next == ticks.size()) {
    const auto show = [order](RunReader& /*reader*/) {
      JsonArray rows;
      for (const BackfillTick& tick : order->ticks) rows.emplace_back(tick_view(tick));
      return to_json(
          JsonObject{{"dag", order->start.dag->id}, {"dry_run", order->dry_run}, {"runs", std::move(rows)}});
    };
    reads_.request(kAnyThread, show, [order](std::string text) { order->reply.send_read(std::move(text)); });
    return;
  }
  const BackfillTick& tick = ticks[order->next];
  const auto go_on = [this, order](const Result<CommandOutcome>& outcome) {
    if (!outcome && outcome.error().type == errors::kStoreBusy) {
      return order->reply.refuse(
          {errors::kStoreBusy, "the process that holds the store is stopping; ask for the backfill again"});
    }
    note_outcome(order->ticks[order->next++], outcome);
    runtime_.loop().post([this, order] { take_next_tick(order); });
  };
  executor_.execute({tick.run_id, order->caller, command_for(tick, order->start, order->period.reprocess)},
                    go_on);
}

Result<void> post_backfill(Exchange& exchange, Backfills& backfills) {
  Inputs& inputs = exchange.inputs;
  const std::optional<std::string> from = inputs.text("from");
  const std::optional<std::string> to = inputs.text("to");
  const auto reprocess = from_name<Reprocess>(inputs.text("reprocess").value_or("none"));
  const bool dry_run = inputs.flag("dry_run");
  StartCommand start{.params = inputs.object("params").value_or(JsonObject()),
                     .backfill_runs = inputs.number("max_active_runs").value_or(Limits::kPastRunsAtOnce)};
  PERDURE_TRY(inputs.finish());
  if (!from || !to) return Error{errors::kUsage, "a backfill needs both --from and --to"};
  if (!reprocess) return Error{errors::kUsage, "--reprocess takes failed or all"};
  if (start.backfill_runs == 0) return Error{errors::kUsage, "--max-active-runs must be at least 1"};
  const auto order = std::make_shared<Backfills::Order>(
      Backfills::Order{exchange.reply, exchange.caller, std::move(start), {*from, *to, *reprocess}, dry_run});
  return backfills.begin(order, exchange.ids[0]);
}

}  // namespace perdure
