#include "scheduler/views/run_owner.hpp"

#include <algorithm>

#include "scheduler/runtime/run_summary.hpp"

namespace perdure {

bool RunOwner::drives(const RunSummary& run) const {
  if (!has_work(run)) return false;
  return !name.empty() || (has_daemon && is_for_daemons(run)) ||
         ((has_daemon || is_in_daemon) && needs_no_owner(run));
}

bool is_driven_here(const Runtime& runtime, std::string_view run_id) {
  const LiveRun* live = runtime.loaded(run_id);
  return live != nullptr ? live->is_driven && live->run.is_in_progress() : runtime.is_dormant(run_id);
}

OwnerReader::OwnerReader(const Store& store, bool is_in_daemon)
    : membership_(store.membership()), is_in_daemon_(is_in_daemon) {
  if (membership_ == nullptr) return;
  if (auto members = membership_->members()) members_ = *std::move(members);
  has_daemon_ = std::ranges::count(members_, MemberKind::kDaemon, &Member::kind) > 0;
}

bool OwnerReader::is_driven_elsewhere(const RunSummary& run) const {
  return RunOwner{.has_daemon = has_daemon_, .is_in_daemon = is_in_daemon_}.drives(run) ||
         (has_work(run) && owner_of(run.id).drives(run));
}

RunOwner OwnerReader::owner_of(std::string_view run_id) const {
  RunOwner owner{.has_daemon = has_daemon_, .is_in_daemon = is_in_daemon_};
  if (membership_ == nullptr) return owner;
  const Result<MemberId> holder = membership_->holder(lock_of_run(run_id));
  if (!holder || *holder == kNoMember || *holder == membership_->id()) return owner;
  const auto member = std::ranges::find(members_, *holder, &Member::id);
  owner.name = member != members_.end() ? member->name : "a process that has just started";
  return owner;
}

SharedUse OwnerReader::limits(ByName<std::size_t> pool_sizes) const {
  SharedUse use{.pool_sizes = std::move(pool_sizes)};
  if (membership_ == nullptr) return use;
  if (auto slots = membership_->slot_use()) use.by_semaphore = *std::move(slots);
  return use;
}

}  // namespace perdure
