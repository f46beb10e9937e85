#pragma once

#include "operators/scoped_timer.hpp"
#include "scheduler/coordination/peers.hpp"
#include "scheduler/runtime/dispatcher.hpp"

namespace perdure {

// Counts pools, max_active_runs and max_active_tasks across all the processes of a shared store.
class ClusterSlots final : public SharedSlots {
 public:
  ClusterSlots(Runtime& runtime, Peers& peers);

  bool take(const std::string& gate, const SlotShare::Wish& wish) override;
  void give_back(const std::string& gate) override;
  std::size_t runs_between_owners(const std::string& dag_id) override;

  // Replaces this process's own figures with those of all.
  Result<void> add_up(ByName<Dispatcher::PoolUse>& pools) const;

 private:
  struct Gate {
    std::uint64_t used = 0;
    std::uint64_t leaving =
        0;  // Given back, and not free for others until the end of what held them is on disk.
    std::uint64_t queued = 0;
    bool is_wished_for = false;
    bool is_stale = false;  // The store has other figures, or a wish that nobody has repeated.
  };

  void try_soon();
  void try_again();
  void count_queues();
  void publish_soon();

  Runtime& runtime_;
  Membership& membership_;
  ByName<Gate> gates_;
  ScopedTimer next_try_;
  bool will_try_ = false;
  bool will_publish_ = false;
};

}  // namespace perdure
