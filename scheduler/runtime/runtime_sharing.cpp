// Which runs belong to this process, where several share the store.

#include <fmt/core.h>

#include <algorithm>

#include "scheduler/runtime/runtime.hpp"

namespace perdure {
namespace {

Offer offer_of(const LiveRun& live) {
  const Run& run = live.run;
  if (run.state() == RunState::kRunning) return {};
  return {Dispatcher::lane_of(run.origin.dag, std::max(live.backfill_runs, run.origin.backfill_runs)),
          run.created_at};
}

}  // namespace

Result<HoldPtr> Runtime::reserve(std::string_view id) {
  // No run has so long an id, and the store could not index it.
  if (!peers_ || id.size() > 2 * Limits::kNameBytes) return nullptr;
  if (HoldPtr hold = peers_->take(hold_on_run(id))) return hold;
  const Member* owner = peers_->find(peers_->other_holder(hold_on_run(id)));
  return Error{
      errors::kConflict,
      fmt::format("run {} is in the hands of {}; try again when that has let it go, or its lease has run out",
                  id, owner != nullptr ? owner->name : "another process")};
}

bool Runtime::has_room_in(const std::string& lane) const {
  if (!capacity_) return !peers_->has_daemon();
  // Runs that wait to be let in may be waiting for this very one.
  if (lane.empty()) return !draining_ && dispatcher_.admitted_runs() < *capacity_;
  return !draining_ && dispatcher_.unfinished_runs() < *capacity_ &&
         std::ranges::count(dispatcher_.waiting_lanes(), lane) == 0;
}

bool Runtime::takes_on(const RunCreated& origin) const {
  return !peers_ || origin.driver != Driver::kDag ||
         has_room_in(Dispatcher::lane_of(origin.dag, origin.backfill_runs));
}

bool Runtime::takes_on(const LiveRun& live) const {
  return !peers_ || live.run.origin.driver != Driver::kDag || has_room_in(offer_of(live).lane);
}

void Runtime::give_up_ownership(LiveRun& live) {
  const HoldPtr hold = std::exchange(live.ownership, nullptr);
  if (!hold) return;
  hold->ending.change = is_for_daemons(live.summary) ? SetHold::Change::kOffer : SetHold::Change::kDrop;
  hold->ending.offer = offer_of(live);
}

Result<std::size_t> Runtime::unfinished_runs(std::optional<std::string_view> dag) const {
  if (!peers_) return dag ? dispatcher_.unfinished_runs(*dag) : dispatcher_.unfinished_runs();
  PERDURE_ASSIGN(auto counts, store_.count(dag));
  std::size_t unfinished = counts[RunState::kQueued] + counts[RunState::kRunning];
  for (const auto& [id, runs] : uncommitted_runs_) unfinished += !dag || *dag == id ? runs : 0;
  return unfinished;
}

Result<ByName<Dispatcher::PoolUse>> Runtime::pools() const {
  ByName<Dispatcher::PoolUse> use = dispatcher_.pools();
  if (slots_) PERDURE_TRY(slots_->add_up(use));
  return use;
}

}  // namespace perdure
