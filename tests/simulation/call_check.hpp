#pragma once

#include "tests/simulation/deeds.hpp"

namespace perdure {

// Judges each call as it reaches a tool: that it is no repeat, and has the approval that it needs.
class CallCheck {
 public:
  explicit CallCheck(Evidence& evidence) : evidence_(evidence) {}

  // The call is not yet among the evidence.
  void on_sent(const Sending& call);
  // The arguments of the task's calls of the program that acted, or may have, and that no current answer
  // accounts for.
  std::set<std::string> left_overs(const TaskName& task, std::string_view program) const;

 private:
  using Approvals = std::vector<const Instruction*>;

  std::size_t times_wanted(const TaskName& task, std::string_view program, std::string_view arguments) const;
  bool has_current_answer(const Instruction& approval, const TaskName& task) const;

  void check_read(const Sending& call);
  void check_resend(const Sending& call, const Deed& deed);
  void check_repeat(const Sending& call, const Deeds& deeds);
  // Returns the latest call with the key that a person must have been shown.
  const Sending* check_subject(const Sending& call, const Deeds& deeds);
  bool follows_left_over(const Sending& call) const;
  bool may_have_been_let_go(const Sending& call) const;
  Approvals approvals_for(const Sending& call, const Sending* conflict) const;
  void check_approvals_are_not_shared(const Sending& call, const Deeds& deeds);

  Evidence& evidence_;
  std::map<std::string, Approvals, std::less<>> covering_;  // By idempotency key: those it could have had.
};

}  // namespace perdure
