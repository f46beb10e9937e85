#pragma once

#include <deque>

#include "scheduler/runtime/runtime.hpp"

namespace perdure {

// Takes on the runs that are on offer in a shared store, oldest first, for as long as the daemon has room. It
// claims one at a time, since each may use up the room for the next.
class RunClaims final : public RunObserver {
 public:
  using Complaint = std::function<void(const std::string& run_id, const Error&)>;

  // From now on the runtime drives at most `capacity` runs, and offers the others.
  RunClaims(Runtime& runtime, std::size_t capacity, Complaint complain);

  void on_released(const Run& /*run*/) override { look_soon(); }
  void on_admitted() override { look_soon(); }

 private:
  void look_soon();
  void look();
  void claim_next();
  void claim(const RunOffer& offer, const LockPtr& lock);
  void pass_over(const std::string& run_id, const Error& error);

  Runtime& runtime_;
  Complaint complain_;
  std::deque<RunOffer> offers_;
  ByName<Timestamp> passed_over_until_;
  bool may_find_any_ = true;
  bool wants_to_look_ = false;
  bool is_busy_ = false;
};

}  // namespace perdure
