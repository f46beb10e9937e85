#pragma once

// Decides one group of requests for the step protocol: the calls of one answer, or a single step. Each is put
// to these questions in turn, and the first that has an answer settles it.
//
//   1. Does the journal or the ledger have its result?
//        The step at its path replays if it has a result and the same fingerprint. With another fingerprint
//        that step has *diverged*, and is superseded with all that followed from it. With no result it is
//        tried again, and an effect then continues its ledger entry. A rejected call replays its rejection,
//        and one whose wait is open goes on waiting. A call with no send that may have acted reuses or
//        resends an equal left-over one (matching.hpp).
//   2. Does an earlier call of its answer rule it out? (call_order.hpp)
//   3. Does an earlier call with its key stand in for it, or hold it up? (keys.hpp)
//   4. Must a person be asked, because its tool says so or it has a precedent? (precedents.hpp)
//   5. Has its turn come, and is it within the task's limits?
//
// Questions 1 to 4 are put to the whole group before any of it starts, so that people see all the requests of
// an answer at once. The calls that then start change the ledger, so 3 and 4 are put again as each is about
// to.

#include <set>

#include "engine/replay/call_order.hpp"
#include "engine/replay/precedents.hpp"
#include "engine/replay/protocol.hpp"

namespace perdure {

//
// A fork has neither 3 nor 4. When a step's turn has come, forks.hpp decides it.
class Admitter {
 public:
  enum class Purpose : std::uint8_t { kBegin, kAsk };

  Admitter(Decision& decision, Task& task, Purpose purpose = Purpose::kBegin)
      : decision_(decision),
        task_(task),
        log_(*task.steps),
        order_(task.attempt->effects),
        purpose_(purpose) {}

  // Questions 1 to 4. Fills in what they settle, and returns the indexes of the other requests.
  std::vector<std::size_t> screen(std::span<StepRequest> requests, std::span<Admission> admissions);
  // Question 5, for one of those.
  Admission start(StepRequest& request);

 private:
  std::optional<Admission> recall(StepBegan& asked);
  std::optional<Admission> recall_left_over(StepBegan& asked);
  std::optional<Admission> rule_out(const StepRequest& request);
  std::optional<Admission> check_earlier_calls(StepRequest& request);
  std::optional<Admission> ask_if_needed(StepRequest& request, std::optional<Precedent> precedent);
  std::optional<Admission> wait_for_turn(const StepRequest& request);

  std::optional<Admission> drop_after(const StepRequest& request, const Obstacle& failed);
  Admission withhold(StepBegan asked, std::string_view error, const std::string& why, bool replays = true);
  void note_in_order(const StepRequest& request, const std::optional<Admission>& settled);
  std::uint32_t first_equal(const StepRequest& request);
  bool is_duplicate(const StepRequest& request);
  void warn_of(StepBegan& call, const Precedent& precedent);
  bool is_request(const StepPath& path) const;
  bool may_start(const StepPath& path) const;
  StepNumber record(StepBegan step);
  Admission replay(const Step& step) const;
  Admission reuse(StepBegan asked, const KeyedCall& earlier);

  Decision& decision_;
  Task& task_;
  const StepLog& log_;
  CallOrder order_;
  const Purpose purpose_;
  const std::size_t earlier_steps_ = log_.steps().size();
  std::set<StepNumber> claimed_;  // Left-over calls in doubt that this group will resend.
};

}  // namespace perdure
