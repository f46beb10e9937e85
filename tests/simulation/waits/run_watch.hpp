#pragma once

#include <set>
#include <vector>

#include "tests/simulation/onlooker.hpp"
#include "tests/simulation/waits/dags.hpp"

namespace perdure {

// More than a takeover and the retries of a job take together.
inline constexpr Duration kTimeToCatchUp = std::chrono::seconds(30);
// The API shows times to the millisecond.
inline constexpr Duration kShownTimeError = std::chrono::milliseconds(1);
Timestamp time_in(const Json& view, std::string_view member);

struct WatchedRun {
  std::string id;
  std::string dag;
  std::string who;
  Json status;
  Timestamp changed_at;                           // When the store last took records of it.
  Timestamp queued_after;                         // It has not been queued for its key since before this.
  std::multimap<Timestamp, std::string> endings;  // The states in which it has ended.
  std::uint64_t attempts = 0;
  bool has_begun = false;  // Since it last ended.
  bool is_active = false;  // It surely counts toward max_active_runs.
  bool has_stood_still = false;

  std::string_view state() const { return json_text(status, "state"); }
  bool has_ended() const { return !status.at("ended_at").is_null(); }
  bool is_queued_for_key() const;
  // Those of one kind that are open, as the status shows them.
  std::vector<const Json*> waits(std::string_view kind) const;
};

// Reads a run's status after each commit that changes it, and checks what must hold among runs at any moment.
class RunWatch {
 public:
  RunWatch(const WaitingDags& dags, Onlooker& onlooker, Chronicle& chronicle)
      : dags_(dags), onlooker_(onlooker), chronicle_(chronicle) {}

  void on_commit(const std::vector<Write>& writes);
  // A request of the run has reached a receiver.
  void check_may_act(const std::string& who, std::string_view effect) const;
  // What has gone on for so long in a calm that it will not mend by itself.
  void check_nothing_lingers(Timestamp calm_since) const;

  const WatchedRun* find(std::string_view who) const;

  std::map<std::string, WatchedRun, std::less<>> runs;  // By `who`.
  // How often people have asked to retry or clear a run. They may set a child going whatever its parent does.
  std::map<std::string, unsigned, std::less<>> reopenings;
  std::set<std::string, std::less<>> marked;  // The runs in which people have tried to mark a task.
  // A command's own process knows nothing of the runs that it does not drive.
  bool limits_active_runs = true;
  std::function<void(const WatchedRun&)> on_update;  // Once all the runs of a commit have their status.

 private:
  WatchedRun* enter(const std::string& id, const Json& status);
  void update(WatchedRun& run, Json status);
  void judge_activity(WatchedRun& run);
  bool is_part_of_its_parent(const WatchedRun& run) const;
  bool shares_key(const WatchedRun& run, const WatchedRun& other) const;
  void check_order(const WatchedRun& started) const;
  void check_limits(const WatchedRun& run) const;
  void check_children_have_ended(const WatchedRun& parent) const;
  bool may_be_set_going(const WatchedRun& run) const;

  const WaitingDags& dags_;
  Onlooker& onlooker_;
  Chronicle& chronicle_;
};

}  // namespace perdure
