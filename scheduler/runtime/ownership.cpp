#include "scheduler/runtime/ownership.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace perdure {
namespace {

Offer offer_of(const LiveRun& live) {
  const Run& run = live.run;
  if (run.running_since || run.needs_no_place()) return {};
  return {Dispatcher::lane_of(run.origin.dag, std::max(live.backfill_runs, run.origin.backfill_runs)),
          run.created_at};
}

Error owned_by_another(const std::string& run_id, const Result<std::optional<Member>>& owner) {
  return {
      errors::kConflict,
      fmt::format("run {} is in the hands of {}; try again when that has let it go, or its lease has run out",
                  run_id, owner && *owner ? (*owner)->name : "another process")};
}

}  // namespace

void Ownership::reserve(std::string_view id, std::function<void(Result<LockPtr>)> done) {
  // No run has so long an id, and the store could not index it.
  if (id.size() > 2 * Limits::kNameBytes) return done(LockPtr());
  coordinator_.lock(lock_of_run(id), [this, run_id = std::string(id), done = std::move(done)](LockPtr lock) {
    if (lock) return done(std::move(lock));
    side_.request([&store = store_, run_id] { return other_holder(store, lock_of_run(run_id)); },
                  [run_id, done](const auto& owner) { done(owned_by_another(run_id, owner)); });
  });
}

void Ownership::take_new(LiveRun& live, const RunCreated& origin) {
  live.ownership = coordinator_.lock_at_once(lock_of_run(live.run.id));
  const std::string lane = Dispatcher::lane_of(origin.dag, origin.backfill_runs);
  live.is_driven = origin.driver != Driver::kDag || (has_room_in(lane) && !backlogs_.contains(lane));
  if (!live.is_driven) note_backlog(lane);
  ++created_[origin.dag];
  ++created_[""];
}

void Ownership::give_up(LiveRun& live) {
  const LockPtr lock = std::exchange(live.ownership, nullptr);
  if (is_for_daemons(live.summary)) {
    const Offer offer = offer_of(live);
    note_backlog(offer.lane);
    lock->offer_on_release(offer);
  } else {
    lock->drop_on_release();
  }
}

void Ownership::note_backlog(const std::string& lane) {
  if (capacity_ && !lane.empty()) backlogs_[lane] = ++offers_made_;
}

void Ownership::forget_backlogs(std::uint64_t offers_made, const std::vector<std::string>& except_lanes) {
  std::erase_if(backlogs_, [&](const auto& backlog) {
    return backlog.second <= offers_made && std::ranges::count(except_lanes, backlog.first) == 0;
  });
}

bool Ownership::has_room_in(const std::string& lane) const {
  if (!capacity_) return !coordinator_.has_daemon();
  // Parents that wait for their children must leave room for them.
  const std::size_t capacity = *capacity_ + dispatcher_.waiting_runs();
  // Runs that wait to be admitted may be waiting for this very one.
  if (lane.empty()) return !is_draining_ && dispatcher_.admitted_runs() < capacity;
  // They may also be waiting for its parent, and then nothing else would ever make room.
  const bool is_idle = *capacity_ > 0 && dispatcher_.admitted_runs() <= dispatcher_.waiting_runs();
  return !is_draining_ && (dispatcher_.unfinished_runs() < capacity || is_idle) &&
         std::ranges::count(dispatcher_.waiting_lanes(), lane) == 0;
}

bool Ownership::takes_on(const LiveRun& live) const {
  return live.run.origin.driver != Driver::kDag || has_room_in(offer_of(live).lane);
}

void Ownership::count_unfinished(const std::optional<std::string>& dag,
                                 std::function<void(Result<Count>)> done) {
  if (!coordinator_.is_shared())
    return done(Count(
        [this, dag] { return dag ? dispatcher_.unfinished_runs(*dag) : dispatcher_.unfinished_runs(); }));
  const std::size_t* created = &created_[dag.value_or("")];
  const auto add_new = [created, before = *created,
                        done = std::move(done)](Result<std::map<RunState, std::uint64_t>> counts) {
    if (!counts) return done(counts.error());
    const std::size_t stored = (*counts)[RunState::kQueued] + (*counts)[RunState::kRunning];
    done(Count([stored, created, before] { return stored + *created - before; }));
  };
  commits_.when_durable(
      [this, dag, add_new] { side_.request([&store = store_, dag] { return store.count(dag); }, add_new); });
}

}  // namespace perdure
