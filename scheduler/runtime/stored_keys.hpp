#pragma once

#include <set>
#include <string>
#include <utility>

#include "engine/steps/keys.hpp"
#include "scheduler/runtime/run_observer.hpp"

namespace perdure {

class Runtime;

// Keeps a cell for each key of each tool, listing the tasks whose ledgers have a call with it. The cell is
// committed with the call's intent.
class StoredKeys final : public KeyBook, public RunObserver {
 public:
  explicit StoredKeys(Runtime& runtime) : runtime_(runtime) {}

  Result<std::vector<KeyedCall>> calls_with_key(const Run& run, const Task& task,
                                                const StepBegan& call) override;
  void wake_after(const Run& run, const Task& task, const StepBegan& call) override;

  std::function<void()> on_decided(const Run& run, std::span<const Record> records,
                                   std::uint64_t sequence) override;

 private:
  using Waiter = std::pair<std::string, TaskNumber>;

  Result<std::vector<CallOrigin>> holders(const std::string& cell) const;
  Result<std::vector<KeyedCall>> calls_of(const CallOrigin& holder, const StepBegan& call) const;
  Result<void> claim(const Run& run, const Task& task, const StepBegan& call);
  void wake(const std::set<Waiter>& waiters);

  Runtime& runtime_;
  ByName<std::set<Waiter>> waiters_;  // By cell.
};

}  // namespace perdure
