#include "scheduler/cluster/cluster_slots.hpp"

#include <algorithm>

#include "scheduler/runtime/runtime.hpp"

namespace perdure {

ClusterSlots::ClusterSlots(Runtime& runtime, Peers& peers)
    : runtime_(runtime), membership_(peers.membership()), next_try_(runtime.loop()) {
  peers.on({topics::kSlots, topics::kMembers, topics::kGap}, [this](const std::string&) {
    // A try can free a slot in passing, and so cause another notice.
    if (!std::exchange(will_try_, true))
      next_try_.start(std::chrono::milliseconds(1), [this] { try_again(); });
  });
  peers.on({topics::kBeat}, [this](const std::string&) {
    count_queues();
    try_again();
  });
}

bool ClusterSlots::take(const std::string& gate, const SlotShare::Wish& wish) {
  Gate& own = gates_[gate];
  const Result<bool> granted = membership_.share({gate, own.used, own.queued, wish});
  if (!granted) runtime_.fail(granted.error());
  own.is_stale = false;
  own.is_wished_for = !granted || !*granted;
  if (!own.is_wished_for) ++own.used;
  return !own.is_wished_for;
}

void ClusterSlots::give_back(const std::string& gate) {
  Gate& own = gates_[gate];
  --own.used;
  own.is_stale = true;
  publish_soon();
}

void ClusterSlots::try_again() {
  will_try_ = false;
  for (auto& [name, gate] : gates_) gate.is_stale |= gate.is_wished_for;
  runtime_.steer([](Dispatcher& dispatcher) { dispatcher.ask_others_again(); });
  publish_soon();
}

void ClusterSlots::count_queues() {
  for (const auto& [name, use] : runtime_.dispatcher().pools()) {
    Gate& gate = gates_[Dispatcher::gate_of_pool(name)];
    gate.is_stale |= std::exchange(gate.queued, use.queued) != use.queued;
  }
}

// Once the end of what held a slot is on disk.
void ClusterSlots::publish_soon() {
  const auto is_stale = [](const auto& gate) { return gate.second.is_stale; };
  if (will_publish_ || std::ranges::none_of(gates_, is_stale)) return;
  will_publish_ = true;
  runtime_.loop().post([this] {
    runtime_.when_durable([this] {
      will_publish_ = false;
      for (auto& [name, gate] : gates_) {
        if (!std::exchange(gate.is_stale, false)) continue;
        gate.is_wished_for = false;
        if (const auto shared = membership_.share({name, gate.used, gate.queued}); !shared)
          runtime_.fail(shared.error());
      }
      std::erase_if(gates_, [](const auto& gate) {
        return gate.second.used == 0 && gate.second.queued == 0 && !gate.second.is_wished_for;
      });
    });
  });
}

Result<void> ClusterSlots::add_up(ByName<Dispatcher::PoolUse>& pools) const {
  PERDURE_ASSIGN(const auto all, membership_.slot_use());
  const std::string prefix = Dispatcher::gate_of_pool("");
  for (const auto& [gate, use] : all) {
    if (!gate.starts_with(prefix)) continue;
    Dispatcher::PoolUse& pool =
        pools.try_emplace(gate.substr(prefix.size()), Dispatcher::PoolUse{Dispatcher::kDefaultPoolSize})
            .first->second;
    const auto own = gates_.find(gate);
    pool.running = use.used;
    pool.queued += use.queued - std::min(use.queued, own == gates_.end() ? 0 : own->second.queued);
  }
  return {};
}

}  // namespace perdure
