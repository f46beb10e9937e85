#include "scheduler/coordination/run_owner.hpp"

#include "scheduler/runtime/runtime.hpp"

namespace perdure {
namespace {

RunOwner owner_without_limits(Peers& peers, std::string_view run_id) {
  const MemberId holder = peers.other_holder(hold_on_run(run_id));
  const Member* owner = holder == kNoMember ? nullptr : peers.find(holder);
  return {owner != nullptr ? owner->name : "", peers.has_daemon()};
}

}  // namespace

bool RunOwner::carries(const RunSummary& run) const {
  if (has_ended(run.state) || run.state == RunState::kWaiting || is_held(run)) return false;
  return !owner.empty() || (has_daemon && is_for_daemons(run));
}

RunOwner owner_of(const Runtime& runtime, std::string_view run_id) {
  Peers* peers = runtime.peers();
  if (peers == nullptr) return {};
  RunOwner carrier = owner_without_limits(*peers, run_id);
  // After an error the reasons are only less exact, and the lease's end is noticed elsewhere.
  if (auto use = peers->membership().slot_use()) carrier.limits.by_gate = *std::move(use);
  carrier.limits.pool_sizes = runtime.dispatcher().pool_sizes();
  return carrier;
}

bool is_carried_here(const Runtime& runtime, std::string_view run_id) {
  const LiveRun* live = runtime.loaded(run_id);
  return live != nullptr && live->is_driven && !live->run.rests();
}

bool is_carried(const Runtime& runtime, const RunSummary& run) {
  if (is_carried_here(runtime, run.id)) return true;
  if (runtime.peers() == nullptr || !RunOwner{"anyone"}.carries(run)) return false;
  return (runtime.peers()->has_daemon() && is_for_daemons(run)) ||
         owner_without_limits(*runtime.peers(), run.id).carries(run);
}

bool is_carried(const Runtime& runtime, std::string_view run_id) {
  if (runtime.peers() == nullptr) return is_carried_here(runtime, run_id);
  if (const LiveRun* live = runtime.loaded(run_id)) return is_carried(runtime, live->summary);
  const auto stored = runtime.store().find(run_id);
  return stored && *stored && is_carried(runtime, (*stored)->summary);
}

}  // namespace perdure
