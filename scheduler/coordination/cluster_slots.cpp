#include "scheduler/coordination/cluster_slots.hpp"

#include <algorithm>

#include "scheduler/runtime/runtime.hpp"

namespace perdure {

ClusterSlots::ClusterSlots(Runtime& runtime, Peers& peers)
    : runtime_(runtime), membership_(peers.membership()), next_try_(runtime.loop()) {
  peers.on({topics::kSlots, topics::kMembers, topics::kGap}, [this](const std::string&) { try_soon(); });
  peers.on({topics::kBeat}, [this](const std::string&) {
    count_queues();
    try_again();
  });
}

// It may use again a slot that it is giving back, since its own commits are made in order.
bool ClusterSlots::take(const std::string& gate, const SlotShare::Wish& wish) {
  Gate& own = gates_[gate];
  const Result<bool> granted = membership_.share(
      {gate, own.used + own.leaving, own.queued, {{wish.size + own.leaving, wish.rank, wish.age}}});
  if (!granted) runtime_.fail(granted.error());
  own.is_stale = false;
  own.is_wished_for = !granted || !*granted;
  if (!own.is_wished_for) ++own.used;
  return !own.is_wished_for;
}

void ClusterSlots::give_back(const std::string& gate) {
  --gates_[gate].used;
  ++gates_[gate].leaving;
  runtime_.loop().post([this, gate] {
    runtime_.when_durable([this, gate] {
      Gate& own = gates_[gate];
      --own.leaving;
      if (own.is_wished_for) {
        try_soon();
      } else {
        own.is_stale = true;
        publish_soon();
      }
    });
  });
}

std::size_t ClusterSlots::runs_between_owners(const std::string& dag_id) {
  if (!runtime_.peers()->has_daemon()) return 0;  // Nobody would take them on.
  const auto running = runtime_.store().list({.dag = dag_id, .states = {RunState::kRunning}});
  auto use = running ? membership_.slot_use() : running.error();
  if (!use) {
    runtime_.fail(use.error());
    return 0;
  }
  return static_cast<std::size_t>(std::ranges::count_if(*running, [&](const RunSummary& run) {
    // The store may be behind on one that has just come to rest here.
    const LiveRun* live = runtime_.loaded(run.id);
    return is_for_daemons(live != nullptr ? live->summary : run) &&
           (*use)[Dispatcher::gate_of_run(run.id)].used == 0;
  }));
}

// Not at once: a try can free a slot in passing, and so cause another notice.
void ClusterSlots::try_soon() {
  if (!std::exchange(will_try_, true)) next_try_.start(std::chrono::milliseconds(1), [this] { try_again(); });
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

void ClusterSlots::publish_soon() {
  if (std::exchange(will_publish_, true)) return;
  runtime_.loop().post([this] {
    will_publish_ = false;
    for (auto& [name, gate] : gates_) {
      if (!std::exchange(gate.is_stale, false) || runtime_.has_failed()) continue;
      gate.is_wished_for = false;
      if (const auto shared = membership_.share({name, gate.used + gate.leaving, gate.queued}); !shared)
        runtime_.fail(shared.error());
    }
    std::erase_if(gates_, [](const auto& entry) {
      const Gate& gate = entry.second;
      return gate.used + gate.leaving + gate.queued == 0 && !gate.is_wished_for;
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
