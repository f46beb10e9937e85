#pragma once

#include "operators/scoped_timer.hpp"
#include "scheduler/runtime/metadata_table.hpp"
#include "scheduler/services/catalog.hpp"
#include "scheduler/services/maintenance/purger.hpp"

namespace perdure {

// Knows each DAG's `retention`, and in a daemon purges what has outlived it. One value holds for all runs of
// a DAG: that of its file in the folder, or else of the definition that a run of it last took.
class Retention final : public RunObserver, public DagListener {
 public:
  Retention(Runtime& runtime, Purger& purger)
      : runtime_(runtime), purger_(purger), lengths_(runtime, "retention/"), timer_(runtime.loop()) {
    lengths_.follow([this](const std::string& dag) {
      if (const auto length = length_of(dag)) plan_round_for(*length);
    });
  }

  Result<void> load(const Catalog& catalog) {
    is_in_folder_ = [&catalog](std::string_view dag) { return catalog.has_stored_version(dag); };
    return lengths_.load();
  }
  // For a daemon, once it has read its folder. `report` hears of every round.
  void keep_time(Purger::Done report);
  void set_dag(const Dag& dag) override;

  // One for each DAG that has a retention, or for this one if it has.
  std::vector<PurgeSweep> sweeps(const std::optional<std::string>& dag,
                                 const std::vector<RunState>& states) const;

  std::function<void()> on_decided(const Run& run, std::span<const Record> records,
                                   std::uint64_t sequence) override;

 private:
  std::optional<Duration> length_of(std::string_view dag) const;
  void plan_round_for(Duration length);
  void sweep();

  Runtime& runtime_;
  Purger& purger_;
  MetadataTable lengths_;
  std::function<bool(std::string_view dag)> is_in_folder_;
  Purger::Done report_;
  ScopedTimer timer_;
  std::optional<SteadyTime> next_round_;
  bool is_sweeping_ = false;
};

}  // namespace perdure
