#include "scheduler/services/run_claims.hpp"

namespace perdure {

RunClaims::RunClaims(Runtime& runtime, std::size_t capacity, Complaint complain)
    : runtime_(runtime), complain_(std::move(complain)) {
  runtime_.ownership().set_capacity(capacity);
  runtime_.observe(*this);
  runtime_.coordinator().on({topics::kWork, topics::kMembers, topics::kGap, topics::kHeartbeat},
                            [this](const std::string&) {
                              may_find_any_ = true;
                              look_soon();
                            });
  look_soon();
}

void RunClaims::look_soon() {
  if (!may_find_any_) return;
  wants_to_look_ = true;
  if (!std::exchange(is_busy_, true)) runtime_.loop().post([this] { claim_next(); });
}

void RunClaims::look() {
  constexpr std::size_t kOffersPerLook = 8;
  const std::vector<std::string> full_lanes = runtime_.dispatcher().waiting_lanes();
  std::erase_if(passed_over_until_, [&](const auto& run) { return run.second <= runtime_.loop().now(); });
  may_find_any_ = !full_lanes.empty();
  runtime_.read_store([full_lanes, limit = kOffersPerLook + passed_over_until_.size()](
                          const Store& store) { return store.membership()->offers(full_lanes, limit); },
                      [this, full_lanes, offers_made = runtime_.ownership().offers_made()](
                          const Result<std::vector<RunOffer>>& offers) {
                        if (!offers) return runtime_.fail(offers.error());
                        if (offers->empty()) runtime_.ownership().forget_backlogs(offers_made, full_lanes);
                        may_find_any_ |= !offers->empty();
                        offers_.assign(offers->begin(), offers->end());
                        claim_next();
                      });
}

void RunClaims::claim_next() {
  if (runtime_.has_failed()) return;
  while (!offers_.empty()) {
    const RunOffer offer = offers_.front();
    offers_.pop_front();
    if (passed_over_until_.contains(offer.run_id)) continue;
    if (!runtime_.ownership().has_room_in(offer.lane)) {
      // Room may come before the lane's later offers have their turn.
      std::erase_if(offers_, [&](const RunOffer& later) { return later.lane == offer.lane; });
      continue;
    }
    wants_to_look_ = true;
    return runtime_.coordinator().lock(lock_of_run(offer.run_id), [this, offer](const LockPtr& lock) {
      lock ? claim(offer, lock) : claim_next();
    });
  }
  is_busy_ = std::exchange(wants_to_look_, false) && runtime_.ownership().has_room_in("");
  if (is_busy_) look();
}

void RunClaims::claim(const RunOffer& offer, const LockPtr& lock) {
  const auto drive = [this, offer, lock](const Result<Runtime::RunHandle>& live) {
    // Mail for an id that no run has leaves an offer too, which the opening has dropped.
    if (!live && (live.error().type == errors::kNotFound || live.error().type == errors::kPurged))
      return claim_next();
    if (!live) return pass_over(offer.run_id, live.error());
    (*live)->backfill_runs = Dispatcher::backfill_runs_in(offer.lane);
    runtime_.drive(**live);
    claim_next();
  };
  runtime_.read_store([id = offer.run_id](const Store& store) { return store.find(id); },
                      [this, id = offer.run_id, lock, drive](const Result<std::optional<StoredRun>>& stored) {
                        if (!stored) return pass_over(id, stored.error());
                        if (runtime_.is_in_use(id) || (*stored && is_for_daemons((*stored)->summary)))
                          return runtime_.open(id, drive);
                        lock->drop_unless_offered();
                        claim_next();
                      });
}

// It stays on offer, since a daemon of a later release may read it.
void RunClaims::pass_over(const std::string& run_id, const Error& error) {
  if (!runtime_.coordinator().check_lease()) return;
  passed_over_until_[run_id] = runtime_.loop().now() + std::chrono::minutes(1);
  complain_(run_id, error);
  claim_next();
}

}  // namespace perdure
