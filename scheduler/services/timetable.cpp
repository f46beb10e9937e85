#include "scheduler/services/timetable.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "scheduler/runtime/new_run.hpp"

namespace perdure {
namespace {

constexpr Duration kInstant(1);
// A daemon that is merely busy still fires every tick. One that is later than this was asleep.
constexpr Duration kLateness = std::chrono::minutes(1);
constexpr Duration kLookForRoomAfter = std::chrono::milliseconds(250);

// Two calendars with the same text have the same ticks.
std::string ticks_text(const Calendar& calendar) {
  return fmt::format("{} {} {}", calendar.schedule->text(), calendar.zone.name(),
                     calendar.start ? format_timestamp(*calendar.start) : "-");
}

std::optional<Timestamp> time_in_member(const Json& meta, std::string_view key) {
  const Json* value = json_member(meta, key);
  if (value == nullptr || !value->is_int64()) return std::nullopt;
  return Timestamp(Duration(value->get_int64()));
}

Json pause_key(const std::string& caller, Timestamp now) {
  return JsonObject{{"by", caller}, {"at", format_timestamp(now)}};
}

}  // namespace

Result<std::vector<std::string>> pause_for_restore(const Store& store, const std::string& actor,
                                                   Timestamp now, std::vector<Write>& writes) {
  const std::string pause = to_json(pause_key(actor, now));
  SetMetadata pending{std::string(kRestorePrefix) + "pause", std::nullopt, pause};
  PERDURE_ASSIGN(pending.expected, store.metadata(pending.name));
  writes.emplace_back(std::move(pending));
  std::vector<std::string> dags;
  PERDURE_ASSIGN(const auto cursors, store.metadata_under(kTickPrefix));
  for (const auto& [name, text] : cursors) {
    dags.emplace_back(name.substr(std::string_view(kTickPrefix).size()));
    if (auto meta = parse_json(text); meta && time_in_member(*meta, "cursor").value_or(now) < now) {
      meta->get_object()["cursor"] = now.time_since_epoch().count();
      writes.emplace_back(SetMetadata{name, text, to_json(*meta)});
    }
  }
  PERDURE_ASSIGN(const auto triggered, read_metadata_under(store, kTriggersPrefix));
  for (const auto& [dag, followed] : triggered) {
    if (!cursors.contains(kTickPrefix + dag)) dags.push_back(dag);
  }
  for (const std::string& dag : dags) {
    PERDURE_ASSIGN(const auto paused, store.metadata(kPausePrefix + dag));
    if (!paused) writes.emplace_back(SetMetadata{kPausePrefix + dag, std::nullopt, pause});
  }
  return dags;
}

Timetable::Timetable(Runtime& runtime, Executor& executor)
    : runtime_(runtime),
      executor_(executor),
      cursors_(runtime, kTickPrefix),
      pauses_(runtime, kPausePrefix),
      restore_(runtime, kRestorePrefix),
      leads_(!runtime.coordinator().is_shared()),
      next_look_at_wall_clock_(runtime.loop()) {
  cursors_.follow();
  restore_.follow();
  pauses_.follow([this](const std::string& id) {
    // An unpause moves the cursor in the same commit.
    cursors_.catch_up(id, [this, id] {
      reset_clock(id, Duration::zero());
      if (tell_of_pause_) tell_of_pause_();
    });
  });
}

void Timetable::start_leading(bool is_takeover, std::function<void()> done) {
  const auto lead = [this, is_takeover, done = std::move(done)] {
    if (runtime_.draining() || runtime_.has_failed()) return;
    leads_ = true;
    for (const std::string& id : unscheduled_) cursors_.set(id, nullptr);
    for (const auto& clock : clocks_)
      reset_clock(clock.first, is_takeover ? takeover_ + kLateness : Duration::zero());
    done();
  };
  catch_up([this, lead] { cursors_.catch_up(std::nullopt, lead); });
}

void Timetable::stop_leading() {
  leads_ = false;
  for (const auto& clock : clocks_) reset_clock(clock.first, Duration::zero());
}

void Timetable::reset_clock(const std::string& id, Duration forgiven_delay) {
  const auto clock = clocks_.find(id);
  if (clock == clocks_.end()) return;
  clock->second.cursor = cursor_for(*clock->second.dag);
  fire(clock->second, forgiven_delay);
}

void Timetable::pause_if_restored(const Dag& dag) {
  const Json pause = restore_.get("pause");
  if (pause.is_null() || !dag.calendar.schedule || !cursors_.get(dag.id).is_null()) return;
  const auto time = parse_timestamp(json_text(pause, "at"));
  const Timestamp restored_at = time ? *time : runtime_.loop().now();
  const bool reaches_back = dag.calendar.catchup && *dag.calendar.start <= restored_at;
  if (!reaches_back && json_member(pause, "served") != nullptr) return;
  pauses_.set(dag.id, pause_key(std::string(json_text(pause, "by")), restored_at));
  save(dag, restored_at);
}

void Timetable::pause_if_just_restored(const std::string& id) {
  const Json pause = restore_.get("pause");
  if (!pause.is_null() && json_member(pause, "served") == nullptr && pauses_.get(id).is_null())
    pauses_.set(id, pause);
}

void Timetable::end_restore() {
  Json pause = restore_.get("pause");
  if (pause.is_object() && pause.get_object().emplace("served", true).second) restore_.set("pause", pause);
}

Result<void> Timetable::load() {
  PERDURE_TRY(restore_.load());
  PERDURE_TRY(cursors_.load());
  return pauses_.load();
}

void Timetable::set_dag(const std::string& id, std::shared_ptr<const Dag> dag) {
  if (dag) pause_if_restored(*dag);
  if (!on_error_) return;
  auto old = clocks_.extract(id);
  if (old) cancel_timers(old.mapped());
  unscheduled_.erase(id);
  if (!dag) return;  // Its cursor stays, so that a file that is gone for a while counts as downtime.
  if (!dag->calendar.schedule) {
    unscheduled_.insert(id);
    if (leads_) cursors_.set(id, nullptr);
    return;
  }
  const Timestamp cursor = cursor_for(*dag);
  if (clocks_.empty()) watch_wall_clock();
  fire(clocks_[id] = {std::move(dag), cursor}, old ? kLateness : Duration::zero());
}

// An edited schedule counts from now, or in a catch-up from where that stood: the past has had its runs.
Timestamp Timetable::cursor_for(const Dag& dag) const {
  const Calendar& calendar = dag.calendar;
  const Json meta = cursors_.get(dag.id);
  const std::optional<Timestamp> cursor = time_in_member(meta, "cursor");
  if (calendar.catchup) {
    const std::optional<Timestamp> covered = time_in_member(meta, "catchup_from");
    return cursor && covered && *covered <= *calendar.start ? *cursor : *calendar.start - kInstant;
  }
  return cursor && json_text(meta, "ticks") == ticks_text(calendar) ? *cursor : runtime_.loop().now();
}

void Timetable::save(const Dag& dag, Timestamp cursor) {
  JsonObject meta{{"cursor", cursor.time_since_epoch().count()}, {"ticks", ticks_text(dag.calendar)}};
  if (dag.calendar.catchup) meta["catchup_from"] = dag.calendar.start->time_since_epoch().count();
  cursors_.set(dag.id, meta);
}

bool Timetable::set_paused(const Dag& dag, bool paused, const std::string& caller) {
  if (paused != pauses_.get(dag.id).is_null()) return false;
  const Timestamp now = runtime_.loop().now();
  pauses_.set(dag.id, paused ? pause_key(caller, now) : Json());
  if (!paused && dag.calendar.schedule && !dag.calendar.catchup) save(dag, now);
  reset_clock(dag.id, Duration::zero());
  return true;
}

std::optional<Timestamp> Timetable::next_tick(const Dag& dag) const {
  if (!dag.calendar.schedule || !pause_of(dag.id).is_null()) return std::nullopt;
  return dag.calendar.next_after(dag.calendar.catchup ? cursor_for(dag) : runtime_.loop().now());
}

void Timetable::fire(Clock& clock, Duration forgiven_delay) {
  const Dag& dag = *clock.dag;
  const Timestamp now = runtime_.loop().now();
  cancel_timers(clock);
  clock.waits_for_room = false;
  if (!leads_) {
    watch_leader(clock);
    return;
  }
  rewind_if_ahead(clock);
  std::optional<Timestamp> tick = dag.calendar.next_after(clock.cursor);
  if (runtime_.draining() || !pauses_.get(dag.id).is_null()) tick.reset();
  if (!dag.calendar.catchup && tick && now - *tick > forgiven_delay) tick = dag.calendar.latest_until(now);
  save(dag, clock.cursor);
  if (!tick) return;
  if (*tick > now) return wake(clock, *tick);
  if (dag.calendar.catchup && now - *tick > forgiven_delay)
    return make_past_run(clock, *tick, forgiven_delay);
  make_run(clock, *tick, forgiven_delay);
}

// A catch-up has only so many runs unfinished at once.
void Timetable::make_past_run(const Clock& clock, Timestamp tick, Duration forgiven_delay) {
  const std::string id = clock.dag->id;
  if (!starting_.insert(id).second) return;
  const auto go_on = [this, id, tick, forgiven_delay,
                      dag = clock.dag](const Result<Ownership::Count>& unfinished) {
    starting_.erase(id);
    const auto found = clocks_.find(id);
    if (found == clocks_.end() || !leads_ || runtime_.has_failed()) return;
    Clock& same = found->second;
    if (same.dag != dag || same.cursor >= tick || !pauses_.get(id).is_null() || runtime_.draining())
      return fire(same, forgiven_delay);
    same.waits_for_room =
        !unfinished || (*unfinished)() >= dag->max_active_runs.value_or(Limits::kPastRunsAtOnce);
    if (!same.waits_for_room) return make_run(same, tick, forgiven_delay);
    // Other daemons do not say when their runs end.
    if (runtime_.coordinator().is_shared()) wake(same, runtime_.loop().now() + kLookForRoomAfter);
  };
  runtime_.ownership().count_unfinished(id, go_on);
}

// A cursor in the future was written while the wall clock was ahead, and would silence the schedule until
// then. To move it back fires no tick twice, since make_run() skips those that have a run. A catch-up has a
// run for every tick up to its cursor, so it has nothing to go back for.
void Timetable::rewind_if_ahead(Clock& clock) {
  const Dag& dag = *clock.dag;
  const Timestamp now = runtime_.loop().now();
  const bool has_begun = !dag.calendar.start || clock.cursor >= *dag.calendar.start;
  const bool is_ahead = has_begun && clock.cursor > now + kLateness;
  if (std::exchange(clock.has_reported_step, is_ahead && dag.calendar.catchup) || !is_ahead) return;
  on_error_(
      {errors::kConflict,
       fmt::format("the clock has gone back: it is {}, and the schedule of {} had reached {}. {}",
                   format_timestamp(now), dag.id, format_timestamp(clock.cursor),
                   dag.calendar.catchup
                       ? "It caught up on the ticks until then, and goes on after them; `perdure backfill "
                         "--reprocess all` runs past ones again"
                       : "Its ticks resume now, but for those that already have a run")});
  if (!dag.calendar.catchup) clock.cursor = now - kLateness;  // The step may have been that long ago.
}

// Nothing tells a process that the clock was set back, and the next tick's backstop may be days away.
void Timetable::watch_wall_clock() {
  next_look_at_wall_clock_.start(kLateness, [this] {
    for (auto& [id, clock] : clocks_) {
      if (leads_ && clock.cursor > runtime_.loop().now() + kLateness) fire(clock, kLateness);
    }
    if (!clocks_.empty()) watch_wall_clock();
  });
}

void Timetable::cancel_timers(Clock& clock) {
  runtime_.loop().cancel(std::exchange(clock.timer, 0));
  runtime_.loop().cancel(std::exchange(clock.backstop, 0));
}

void Timetable::watch_leader(Clock& clock) {
  const Timestamp now = runtime_.loop().now();
  const std::optional<Timestamp> tick = next_tick(*clock.dag);
  if (!tick) return;
  clock.timer = runtime_.loop().at(std::max(*tick, now) + (2 * takeover_), [this, &clock, due = *tick] {
    const std::optional<Timestamp> cursor = time_in_member(cursors_.get(clock.dag->id), "cursor");
    const bool is_behind =
        cursor && *cursor < due && !clock.dag->calendar.catchup;  // That may wait for room.
    if ((!cursor || is_behind) && !runtime_.draining()) {
      on_error_({errors::kConflict,
                 fmt::format(
                     "{} was not started; see that the daemon that logged `leading` has the same DAG folder",
                     tick_run_id(clock.dag->id, due))});
    }
    watch_leader(clock);
  });
}

// One at a time for each DAG. Its clock may be replaced or removed meanwhile, and is fired again afterwards.
void Timetable::make_run(const Clock& clock, Timestamp tick, Duration forgiven_delay) {
  const std::string id = clock.dag->id;
  if (!starting_.insert(id).second) return;
  const auto done = [this, id, tick, forgiven_delay](const Result<CommandOutcome>& outcome) {
    starting_.erase(id);
    const auto found = clocks_.find(id);
    if (found == clocks_.end() || !leads_ || runtime_.has_failed()) return;
    Clock& fired = found->second;
    if (outcome) {
      fired.cursor = std::max(fired.cursor, tick);
      save(*fired.dag, fired.cursor);
      cancel_timers(fired);
      fired.timer =
          runtime_.loop().after({}, [this, &fired, forgiven_delay] { fire(fired, forgiven_delay); });
    } else if (outcome.error().type == errors::kConflict) {
      // Another process has the id locked for a moment: the last leader, or a daemon that looks at its offer.
      wake(fired, runtime_.loop().now() + kLookForRoomAfter);
    } else if (!runtime_.draining()) {
      on_error_({outcome.error().type, fmt::format("{} was not started, and is tried again in a minute: {}",
                                                   tick_run_id(id, tick), outcome.error().message)});
      wake(fired, runtime_.loop().now() + kLateness);
    }
  };
  executor_.execute({tick_run_id(id, tick), {}, StartCommand{.dag = clock.dag, .tick = tick}}, done);
}

void Timetable::wake(Clock& clock, Timestamp due) {
  EventLoop& loop = runtime_.loop();
  const auto fire_late = [this, &clock] { fire(clock, kLateness); };
  cancel_timers(clock);
  clock.timer = loop.at(due, fire_late);
  clock.backstop = loop.after(due - loop.now() + std::chrono::seconds(1), fire_late);
}

void Timetable::on_released(const Run& run) {
  const auto clock = clocks_.find(run.origin.dag);
  if (clock != clocks_.end() && std::exchange(clock->second.waits_for_room, false)) {
    wake(clock->second, runtime_.loop().now());
  }
}

}  // namespace perdure
