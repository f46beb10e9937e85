#pragma once

#include "scheduler/runtime/runtime.hpp"

namespace perdure {

// Takes on the runs that are on offer in a shared store, oldest first, for as long as the daemon has room.
class RunClaims final : public RunObserver {
 public:
  using Complaint = std::function<void(const std::string& run_id, const Error&)>;

  // From now on the runtime carries at most `capacity` runs on, and offers the others.
  RunClaims(Runtime& runtime, std::size_t capacity, Complaint complain);

  void on_released(const Run& run) override;

 private:
  void claim_soon();
  Result<void> claim_some();
  Result<void> claim(const RunOffer& offer);

  Runtime& runtime_;
  Complaint complain_;
  ByName<Timestamp> passed_over_until_;
  bool may_find_any_ = true;
  bool will_claim_ = false;
};

}  // namespace perdure
