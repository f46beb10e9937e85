#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <set>

#include "scheduler/services/maintenance/maintenance_lane.hpp"
#include "scheduler/services/maintenance/purge_plan.hpp"
#include "scheduler/services/notify/notifier.hpp"
#include "scheduler/services/timers.hpp"

namespace perdure {

struct PurgeOrder {
  std::optional<std::string> run_id;  // A run that is named does not wait for its notifications.
  std::vector<PurgeSweep> sweeps;
  std::vector<std::string> of_session;  // Its runs.
  PurgeCause cause = PurgeCause::kRequest;
  std::string actor;
  bool dry_run = false;
};

// Each list holds the first Limits::kLargestPage.
struct PurgeReport {
  std::uint64_t purged = 0;
  std::vector<std::string> purged_runs;
  std::uint64_t refused = 0;
  std::vector<std::pair<std::string, Error>> refused_runs;
};

// Removes runs' content, a page of runs at a time. Whatever reads a run happens on the maintenance lane:
//
//   1. The lane plans each run's purge.
//   2. The loop locks the runs against other processes, and starts to watch for changes by this one.
//   3. The lane checks that no run changed before that.
//   4. The loop commits. A run's last record, its notifications and its keys change in one commit.
//   5. After the last page, the lane has the store erase the content. If the process dies before that is
//   done,
//      no read shows the content, and the next purge or daemon erases it.
//
// A run with more keys than one commit takes has the others changed in the commits before its own. They stay
// taken either way, so a purge that stops between those commits repeats no effect. The same goes for many
// files.
class Purger final : public RunObserver {
 public:
  using Done = std::function<void(const Result<PurgeReport>&)>;

  Purger(Runtime& runtime, MaintenanceLane& lane, Notifier& notifier, Timers& timers)
      : runtime_(runtime), lane_(lane), notifier_(notifier), timers_(timers) {
    runtime.observe(*this);
    notifier.on_try = [this](const std::string& run_id) { note_change(run_id); };
  }

  // Calls `done` once the content is in no file.
  void start(PurgeOrder order, Done done);

  std::function<void()> on_decided(const Run& run, std::span<const Record> records,
                                   std::uint64_t sequence) override;

 private:
  struct Candidate {
    PurgePlan plan;
    LockPtr lock;
    LockPtr outbox_lock;  // Of a run that is named, unless another process is sending for it.
  };
  struct Job {
    PurgeOrder order;
    Done done;
    PurgeReport report;
    std::deque<Candidate> page;
    std::set<std::string> unchanged;  // The page's runs that this process has not changed since step 2.
  };
  using JobPtr = std::shared_ptr<Job>;

  void plan_page(const JobPtr& job);
  void lock_page(const JobPtr& job, Result<std::vector<PurgePlan>> plans);
  void lock_run(const JobPtr& job, Candidate& candidate, std::function<void()> done);
  void commit_page(const JobPtr& job);
  void reclaim(const JobPtr& job);

  Result<void> check_still_free(const Job& job, const Candidate& candidate) const;
  // Takes as many keys and removals from the plan as there is room for.
  void write_some(PurgePlan& plan, std::size_t room);
  void write_last_record(const PurgeOrder& order, PurgePlan& plan);
  void note_change(const std::string& run_id);

  Runtime& runtime_;
  MaintenanceLane& lane_;
  Notifier& notifier_;
  Timers& timers_;
  std::vector<std::weak_ptr<Job>> jobs_;
};

}  // namespace perdure
