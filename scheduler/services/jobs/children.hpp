#pragma once

// Keeps child runs and their parents in step, as engine/commands/child_runs.hpp says, with one job for each
// pair.

#include <functional>
#include <memory>
#include <string>

#include "scheduler/services/catalog.hpp"
#include "scheduler/services/jobs/jobs.hpp"
#include "scheduler/services/jobs/turns.hpp"

namespace perdure {

// While the store has this metadata key, the child's parent may not have heard how it ended.
std::string child_job_row(const Run& child);

class Children final : public RunObserver {
 public:
  Children(Runtime& runtime, const HostMode& mode, RequestReads& reads, Catalog& catalog, Jobs& jobs,
           Turns& turns);

  void on_loaded(const Run& run) override;
  void on_driven(const Run& run) override;
  std::function<void()> on_decided(const Run& run, std::span<const Record> records,
                                   std::uint64_t sequence) override;
  void on_dormant(const Run& run) override { reported_.erase(run.id); }
  void on_released(const Run& run) override { reported_.erase(run.id); }

 private:
  struct Pair {
    std::string child;
    std::string parent;
    JobDone done;
    std::shared_ptr<const ChildRequest> request;
    bool has_driven = false;
  };
  using PairPtr = std::shared_ptr<Pair>;

  template <class Look, class Then>
  void look_at(const std::string& run_id, Look look, Then then);
  void read_parent(const PairPtr& pair);
  void read_child(const PairPtr& pair);
  void take_absence(const PairPtr& pair, const Error& error);
  void command_child(const PairPtr& pair, ChildAction action);
  void find_dag(const PairPtr& pair);
  void start(const PairPtr& pair, const Result<std::shared_ptr<const Dag>>& dag, bool is_from_folder);
  void report_failure(const PairPtr& pair, ChildReport::Kind kind, const Error& error);
  void report(const PairPtr& pair, ChildReport report);

  Runtime& runtime_;
  const HostMode& mode_;
  RequestReads& reads_;
  Catalog& catalog_;
  Jobs& jobs_;
  ByName<ChildReport::Kind> reported_;  // Of the loaded children, as of their last job.
};

}  // namespace perdure
