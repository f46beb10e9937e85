#include "scheduler/services/run_claims.hpp"

namespace perdure {

RunClaims::RunClaims(Runtime& runtime, std::size_t capacity, Complaint complain)
    : runtime_(runtime), complain_(std::move(complain)) {
  runtime_.set_capacity(capacity);
  runtime_.observe(*this);
  runtime_.peers()->on({topics::kWork, topics::kMembers, topics::kGap, topics::kBeat},
                       [this](const std::string&) {
                         may_find_any_ = true;
                         claim_soon();
                       });
  // A run that was let in makes room for the next of its DAG.
  runtime_.peers()->on({topics::kSlots}, [this](const std::string&) { claim_soon(); });
  claim_soon();
}

void RunClaims::on_released(const Run& /*run*/) { claim_soon(); }

void RunClaims::claim_soon() {
  if (!may_find_any_ || std::exchange(will_claim_, true)) return;
  runtime_.loop().post([this] {
    will_claim_ = false;
    if (const auto claimed = claim_some(); !claimed) runtime_.fail(claimed.error());
  });
}

// A few at a time, so that the runs that it has are not held up.
Result<void> RunClaims::claim_some() {
  constexpr std::size_t kClaimsPerTurn = 8;
  if (runtime_.has_failed() || !runtime_.has_room_in("")) return {};
  const std::vector<std::string> full_lanes = runtime_.dispatcher().waiting_lanes();
  const Timestamp now = runtime_.loop().now();
  std::erase_if(passed_over_until_, [&](const auto& run) { return run.second <= now; });
  PERDURE_ASSIGN(const auto offers, runtime_.peers()->membership().offers(
                                        full_lanes, kClaimsPerTurn + passed_over_until_.size()));
  may_find_any_ = !offers.empty() || !full_lanes.empty();
  bool has_tried = false;
  for (const RunOffer& offer : offers) {
    if (!runtime_.has_room_in(offer.lane) || passed_over_until_.contains(offer.run_id)) continue;
    has_tried = true;
    const auto claimed = claim(offer);
    if (claimed || runtime_.has_failed()) continue;
    passed_over_until_[offer.run_id] = now + std::chrono::minutes(1);
    complain_(offer.run_id, claimed.error());
  }
  if (has_tried) claim_soon();
  return {};
}

// One that cannot be read stays on offer, since a daemon of a later release may read it.
Result<void> RunClaims::claim(const RunOffer& offer) {
  const HoldPtr hold = runtime_.peers()->take(hold_on_run(offer.run_id));
  if (!hold) return {};
  if (runtime_.loaded(offer.run_id) == nullptr) {
    PERDURE_ASSIGN(const auto stored, runtime_.store().find(offer.run_id));
    if (!stored || !is_for_daemons(stored->summary)) {
      hold->ending.change = SetHold::Change::kDrop;
      return {};
    }
  }
  PERDURE_ASSIGN(const auto live, runtime_.open(offer.run_id));
  live->backfill_runs = Dispatcher::backfill_runs_in(offer.lane);
  runtime_.drive(*live);
  return {};
}

}  // namespace perdure
