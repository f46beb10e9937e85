#pragma once

#include <functional>
#include <memory>

#include "scheduler/services/expiries.hpp"
#include "scheduler/services/maintenance/maintenance_lane.hpp"
#include "scheduler/services/maintenance/purge_plan.hpp"
#include "scheduler/services/notify/notifier.hpp"

namespace perdure {

struct PurgeOrder {
  std::optional<std::string> run_id;  // A run that is named does not wait for its notifications.
  std::vector<PurgeSweep> sweeps;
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

// Removes runs' content. A run's last record, its keys and its notifications change in one commit; then the
// store's files are rewritten. If the process dies before that, the next purge or daemon does it.
class Purger {
 public:
  using Done = std::function<void(const Result<PurgeReport>&)>;

  Purger(Runtime& runtime, MaintenanceLane& lane, Notifier& notifier, Expiries& expiries)
      : runtime_(runtime), lane_(lane), notifier_(notifier), expiries_(expiries) {}

  // Calls `done` once the content is in no file.
  void start(PurgeOrder order, Done done);

 private:
  struct Job {
    PurgeOrder order;
    Done done;
    PurgeReport report;
  };

  void go_on(const std::shared_ptr<Job>& job);
  void take_plans(const std::shared_ptr<Job>& job, const Result<std::vector<PurgePlan>>& plans);
  // The holds keep it so in a shared store.
  Result<void> check_still_free(const PurgeOrder& order, const PurgePlan& plan,
                                std::vector<HoldPtr>& holds) const;
  Result<void> carry_out(const PurgeOrder& order, const PurgePlan& plan);
  void reclaim(const std::shared_ptr<Job>& job);

  Runtime& runtime_;
  MaintenanceLane& lane_;
  Notifier& notifier_;
  Expiries& expiries_;
  std::uint64_t purges_ = 0;  // By this process.
};

}  // namespace perdure
