#pragma once

#include <map>
#include <string>

#include "scheduler/runtime/runtime.hpp"
#include "scheduler/services/catalog.hpp"
#include "scheduler/services/notify/notifier.hpp"
#include "scheduler/services/usage_book.hpp"

namespace perdure {

struct StoredFigures {
  std::map<RunState, std::uint64_t> runs;
  std::uint64_t notifications = 0;  // Pending.
};
Result<StoredFigures> read_stored_figures(const Store& store);

// Counts what this process has done. No series is labelled by run or task, so their number stays small.
class Metrics final : public RunObserver {
 public:
  Metrics(const Runtime& runtime, const Catalog& catalog, const Notifier& notifier, const UsageBook& book)
      : runtime_(runtime), catalog_(catalog), notifier_(notifier), book_(book) {}

  std::function<void()> on_decided(const Run& run, std::span<const Record> records,
                                   std::uint64_t sequence) override;

  // In Prometheus's text format.
  std::string render(const StoredFigures& stored, const ByName<Dispatcher::PoolUse>& pools) const;

 private:
  const Runtime& runtime_;
  const Catalog& catalog_;
  const Notifier& notifier_;
  const UsageBook& book_;
  std::map<std::string_view, std::uint64_t> runs_ended_;
  std::map<std::string_view, std::uint64_t> tasks_ended_;
  std::map<std::string_view, std::uint64_t> steps_finished_;
  std::map<std::string_view, std::uint64_t> interrupts_;
  std::uint64_t retries_ = 0;
  std::uint64_t records_ = 0;
};

}  // namespace perdure
