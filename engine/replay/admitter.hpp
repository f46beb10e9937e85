#pragma once

// Decides one group of requests for the step protocol. Each is put to these questions in turn, and the first
// that has an answer settles it:
//   1. Does the journal or the ledger have its result?
//   2. Does an earlier call of its answer rule it out?
//   3. Does an earlier call with its key stand in for it, or hold it up?
//   4. Must a person be asked?
//   5. Has its turn come, and is it within the task's limits?

#include <map>
#include <set>

#include "engine/replay/precedents.hpp"
#include "engine/replay/protocol.hpp"

namespace perdure {

class Admitter {
 public:
  enum class Purpose : std::uint8_t { kBegin, kAsk };

  Admitter(Decision& decision, Task& task, const std::function<bool(std::string_view)>& is_defined,
           Purpose purpose = Purpose::kBegin)
      : decision_(decision),
        task_(task),
        log_(*task.steps),
        order_(task.attempt->order),
        is_defined_(is_defined),
        purpose_(purpose) {}

  // Questions 1 to 4. Fills in what they settle, and returns the indexes of the other requests.
  std::vector<std::size_t> screen(std::span<StepRequest> requests, std::span<Admission> admissions);
  // Question 5, for one of those.
  Admission start(StepRequest& request);

 private:
  std::optional<Admission> recall(StepBegan& asked);
  std::optional<Admission> rule_out(const StepRequest& request);
  std::optional<Admission> check_key(StepRequest& request);
  void check_equal(StepRequest& request);
  std::optional<Admission> ask_if_needed(const StepRequest& request);
  std::optional<Admission> wait_for_turn(const StepRequest& request);

  std::optional<Admission> drop_after(const StepRequest& request, const Obstacle& failed);
  Admission withhold(StepBegan asked, std::string_view error, const std::string& why, bool replays = true);
  void note_in_order(const StepRequest& request, const std::optional<Admission>& settled);
  std::uint32_t first_equal(const StepRequest& request);
  bool is_duplicate(const StepRequest& request);
  bool was_sent(const StepBegan& call) const;
  bool is_request(const StepPath& path) const;
  bool may_start(const StepPath& path) const;
  StepNumber record(StepBegan step);
  Admission replay(const Step& step) const;
  Admission reuse(StepBegan asked, const KeyedCall& earlier);
  CallIdentity identity_of(const StepBegan& call) const;

  Decision& decision_;
  Task& task_;
  const StepLog& log_;
  CallOrder& order_;
  const std::function<bool(std::string_view)>& is_defined_;
  const Purpose purpose_;
  const std::size_t earlier_steps_ = log_.steps().size();
  std::set<StepNumber> claimed_;             // Left-over calls in doubt that this group will resend.
  std::map<StepPath, Precedent> conflicts_;  // Earlier calls with the same key, or equal ones.
};

}  // namespace perdure
