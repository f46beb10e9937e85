#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "operators/scoped_timer.hpp"
#include "scheduler/coordination/coordinator.hpp"
#include "scheduler/runtime/dispatcher.hpp"

namespace perdure {

// Counts pools, max_active_runs and max_active_tasks across all the processes of a shared store.
//
// The dispatcher cannot wait for the database. So take() refuses at first and asks for the slot, and when it
// is granted the dispatcher is told to ask again. A slot that it then has no use for is given back.
class ClusterSlots final : public SharedSlots {
 public:
  // `on_news` is to start what the dispatcher now allows.
  ClusterSlots(const Store& store, EventLoop& loop, Commits& commits, SideWork& side,
               Coordinator& coordinator, Dispatcher& dispatcher, std::function<void()> on_news);

  bool take(const std::string& semaphore, const Request& request) override;
  void put_back(const std::string& semaphore) override;
  void release(const std::string& semaphore) override;
  bool is_closed(const std::string& semaphore) const override;

  // Replaces this process's own figures with those of all.
  void add_up(const std::map<std::string, SlotUse>& all, ByName<Dispatcher::PoolUse>& pools) const;

 private:
  struct Semaphore {
    std::uint64_t used = 0;
    std::uint64_t leaving =
        0;  // Released, and not free for others until the end of what had them is on disk.
    std::uint64_t queued = 0;
    std::optional<Request> wanted;  // For the next exchange.
    Request granted;                // The latest that was.
    bool has_spare = false;         // That slot has not been taken.
    bool keeps_spare = false;       // Its taker waits for another semaphore.
    bool is_asked = false;          // In the exchange that is under way.
    bool is_refused = false;        // The request keeps its place in the store.
    bool has_news = false;          // A slot may have come free since it was asked for.
    bool is_stale = false;          // The store has other figures, or a request that nobody has repeated.
  };
  struct Exchange {
    SlotShare share;
    std::optional<Request> request;
  };

  void try_soon();
  void try_again();
  void count_queues();
  void exchange_soon();
  void exchange();
  void take_answers(const std::vector<Exchange>& sent, const std::vector<bool>& granted);

  const Store& store_;
  EventLoop& loop_;
  Commits& commits_;
  SideWork& side_;
  Coordinator& coordinator_;
  Dispatcher& dispatcher_;
  std::function<void()> on_news_;
  ByName<Semaphore> semaphores_;
  ScopedTimer next_try_;
  bool will_try_ = false;
  bool is_exchanging_ = false;  // One at a time, since the store takes totals and not changes.
};

}  // namespace perdure
