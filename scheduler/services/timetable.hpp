#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "operators/scoped_timer.hpp"
#include "scheduler/commands/executor.hpp"
#include "scheduler/runtime/metadata_table.hpp"

namespace perdure {

inline constexpr const char* kTickPrefix = "tick/";
inline constexpr const char* kPausePrefix = "pause/";
inline constexpr const char* kRestorePrefix = "restore/";
inline constexpr const char* kTriggersPrefix = "triggers/";  // Has a key for each DAG with triggers.

// Adds the writes that pause every schedule and trigger of a store that has just been restored, and returns
// their DAGs. The ticks until now count as dealt with, since they may have run after the backup was made.
Result<std::vector<std::string>> pause_for_restore(const Store& store, const std::string& actor,
                                                   Timestamp now, std::vector<Write>& writes);

// Makes a run of each tick. A DAG's cursor, the last tick dealt with, is committed with the run that it made,
// and the run's id comes from the tick, so a crash neither loses nor doubles one.
class Timetable final : public RunObserver {
 public:
  Timetable(Runtime& runtime, Executor& executor);

  Result<void> load();
  // Only a daemon fires ticks. It says so before it sets any DAG. `on_error` hears of a tick that made no
  // run, and of a clock that has gone back.
  void keep_time(std::function<void(const Error&)> on_error) { on_error_ = std::move(on_error); }

  // Of the daemons of a shared store only one fires them, from when it is told to until it is told not to.
  // `done` runs once it does. After a takeover, the ticks since the last leader went are late, and not
  // missed.
  void start_leading(bool is_takeover, std::function<void()> done);
  void stop_leading();
  bool leads() const { return leads_; }
  // For so long there may be no leader.
  void allow_for_takeover(Duration lease) { takeover_ = lease; }
  // Takes in the pauses that other processes have changed.
  void catch_up(std::function<void()> done) { pauses_.catch_up(std::nullopt, std::move(done)); }
  void on_pause_elsewhere(std::function<void()> tell) { tell_of_pause_ = std::move(tell); }

  // The DAG is new or has changed, or with null is gone.
  void set_dag(const std::string& id, std::shared_ptr<const Dag> dag);
  // A daemon has seen its folder. Until then, a schedule that a restore did not know of is paused as well.
  // From then on only one that would catch up on ticks from before the restore is.
  void end_restore();
  // Does that for a DAG whose triggers the restore did not know of.
  void pause_if_just_restored(const std::string& id);
  // Returns whether that was a change.
  bool set_paused(const Dag& dag, bool paused, const std::string& caller);

  // {"by", "at"}, or null if it is not paused.
  Json pause_of(std::string_view id) const { return pauses_.get(id); }
  std::optional<Timestamp> next_tick(const Dag& dag) const;

  void on_released(const Run& run) override;

 private:
  struct Clock {
    std::shared_ptr<const Dag> dag;
    Timestamp cursor;
    EventLoop::TimerId timer = 0;
    EventLoop::TimerId backstop = 0;  // Monotonic, in case the wall clock goes back before `timer`.
    bool waits_for_room = false;
    bool has_reported_step = false;
  };

  void reset_clock(const std::string& id, Duration forgiven_delay);
  void pause_if_restored(const Dag& dag);
  Timestamp cursor_for(const Dag& dag) const;
  void save(const Dag& dag, Timestamp cursor);
  void fire(Clock& clock, Duration forgiven_delay);
  void rewind_if_ahead(Clock& clock);
  void watch_wall_clock();
  void cancel_timers(Clock& clock);
  void watch_leader(Clock& clock);
  void make_past_run(const Clock& clock, Timestamp tick, Duration forgiven_delay);
  void make_run(const Clock& clock, Timestamp tick, Duration forgiven_delay);
  void wake(Clock& clock, Timestamp due);

  Runtime& runtime_;
  Executor& executor_;
  MetadataTable cursors_;
  MetadataTable pauses_;
  MetadataTable restore_;
  std::function<void(const Error&)> on_error_;
  std::function<void()> tell_of_pause_;
  bool leads_;
  Duration takeover_ = std::chrono::minutes(1);
  ByName<Clock> clocks_;
  std::set<std::string> unscheduled_;  // The DAGs that have no schedule, and whose cursors a leader removes.
  std::set<std::string> starting_;     // The DAGs that are making a run.
  ScopedTimer next_look_at_wall_clock_;
};

}  // namespace perdure
