#pragma once

// Fires `run` triggers. Any process may end a run, and only a daemon has the DAGs, so the store says which
// DAGs follow which. The commit of an ending stores a job for each follower, and a daemon does it: it reads
// the run as it stood at that record, since the run may have been retried or cleared meanwhile.
//
// A trigger does not fire for an ending that it has itself led to, through other triggers or child runs, so
// every loop stops after one round. The runs' summaries name their causes, and outlive a purge.

#include <string>

#include "scheduler/runtime/metadata_table.hpp"
#include "scheduler/services/triggers/intake.hpp"

namespace perdure {

// While the store has a metadata key with this prefix, a trigger has yet to read the run.
std::string ending_jobs_prefix(std::string_view run_id);

class RunEndings final : public RunObserver {
 public:
  RunEndings(Runtime& runtime, RequestReads& reads, Catalog& catalog, Jobs& jobs, TriggerIntake& intake);

  // Before the loop runs.
  Result<void> load();
  // For a daemon.
  void start();
  // The DAG is new or has changed, or with null is gone.
  void set_dag(const std::string& id, const Dag* dag);
  // Whether the store knows it as a DAG with triggers, of any kind.
  bool knows(std::string_view id) const { return !followed_.get(id).is_null(); }

  std::function<void()> on_decided(const Run& run, std::span<const Record> records,
                                   std::uint64_t sequence) override;

 private:
  void index();
  void do_job(const std::string& subject, const JobDone& done);
  void fire(std::vector<TriggerFiring> firings, const std::string& dag, const JobDone& done);

  Runtime& runtime_;
  RequestReads& reads_;
  Catalog& catalog_;
  Jobs& jobs_;
  TriggerIntake& intake_;
  MetadataTable followed_;  // By DAG with triggers, the endings that it follows, each as "DAG STATE".
  std::optional<ByName<std::vector<std::string>>>
      followers_;  // The other way round, unless that has changed.
};

}  // namespace perdure
