#include "tests/simulation/repeat_check.hpp"

#include <algorithm>

#include "tests/simulation/deeds.hpp"

namespace perdure {
namespace {

void check_task_is_asked_for(Evidence& evidence, const Sending& call) {
  for (const Sending& earlier : evidence.sendings) {
    if (earlier.task != call.task || !earlier.failed_without_proof()) continue;
    const bool is_asked_for = std::ranges::any_of(evidence.instructions, [&](const Instruction& retry) {
      return retry.reopens() && retry.takes(call.task) && retry.may_follow(earlier.heard_at);
    });
    if (!is_asked_for) {
      evidence.chronicle.violate(
          Guarantee::kOnce, "{} was tried again unasked, after a failure without proof", call_name(call));
    }
    evidence.chronicle.count("a failed once task sent again by a person");
  }
}

// Approvals are counted and not matched with calls: after a crash, the first of two equal calls may reach the
// receiver last.
std::ptrdiff_t approvals_of_repeats(const Evidence& evidence, const Sending& call, bool must_show_equal) {
  return std::ranges::count_if(evidence.instructions, [&](const Instruction& approval) {
    if (!approves(approval, call.task, call.program) || approved_arguments(approval) != call.arguments)
      return false;
    const Json* shown = json_member(approval.interrupt, "earlier_call");
    return shown != nullptr && (!must_show_equal || canonical_json(shown->at("arguments")) == call.arguments);
  });
}

// A script may make equal calls, as many as it has. One that failed without proof is among them.
void check_script_call(Evidence& evidence, const Sending& call, const Deeds& deeds) {
  const auto made = std::ranges::count_if(deeds, [&](const auto& entry) {
    const Deed& deed = entry.second;
    return deed.first->task == call.task && deed.first->arguments == call.arguments && deed.counts() &&
           !may_be_permitted_again(evidence, *deed.first) &&
           (deed.can_stand_in() || !may_have_been_cleared(evidence, *deed.first));
  });
  if (made == 0) return;
  const auto edits = std::ranges::count(evidence.instructions, call.arguments, &Instruction::edited);
  const auto wanted = std::ssize(evidence.answer_calls_for(call.task, call.program, call.arguments)) + edits;
  const auto approved = approvals_of_repeats(evidence, call, false) +
                        static_cast<std::ptrdiff_t>(approved_lost_twins(evidence, call));
  if (made >= wanted + approved) {
    evidence.chronicle.violate(Guarantee::kOnce, "{} was sent after {} equal calls, and its script has {}",
                               call_name(call), made, wanted);
  }
  evidence.chronicle.count("external: a script's equal calls");
}

void check_equal_calls(Evidence& evidence, const Sending& call, const ToolPlan& tool, const Deeds& deeds) {
  const auto made = std::ranges::count_if(deeds, [&](const auto& entry) {
    const Deed& deed = entry.second;
    return deed.first->task == call.task && deed.first->arguments == call.arguments && deed.counts() &&
           !may_be_permitted_again(evidence, *deed.first);
  });
  if (made == 0) return;
  if (tool.allows_repeats) return evidence.chronicle.count("an equal call that its tool allows");
  const auto approved = approvals_of_repeats(evidence, call, true);
  if (approved < made) {
    evidence.chronicle.violate(Guarantee::kOnce,
                               "{} was sent after {} equal calls that may have acted, with {} approvals that "
                               "showed one",
                               call_name(call), made, approved);
  }
  evidence.chronicle.count("an equal call approved");
}

bool is_first_wanted_after(const Evidence& evidence, const Sending& call, Moment moment) {
  const std::vector<AnswerCall> answer_calls =
      evidence.answer_calls_for(call.task, call.program, call.arguments);
  return !answer_calls.empty() && answer_calls.front().answer->given_at > moment;
}

// After an exit code a model tends to try the same thing in other words.
void check_call_after_failure(Evidence& evidence, const Sending& call, const Deeds& deeds) {
  const Sending* failed = nullptr;
  for (const Sending& earlier : evidence.sendings) {
    if (earlier.task != call.task || earlier.program != call.program) continue;
    if (failed != nullptr && earlier.sent_at > failed->heard_at) failed = nullptr;
    if (earlier.failed_without_proof()) failed = &earlier;
  }
  if (failed == nullptr || failed->arguments == call.arguments ||
      deeds.at(failed->idempotency_key).can_stand_in() || may_be_permitted_again(evidence, *failed) ||
      !is_first_wanted_after(evidence, call, failed->heard_at))
    return;
  // After a crash, what looks like its first send may have been a resend, which leaves it in doubt instead.
  if (failed->effect == ToolEffect::kIdempotent && evidence.first_cutoff < failed->sent_at) return;
  if (failed->heard == Heard::kObjection)
    return evidence.chronicle.count("a call corrected after an objection");
  const bool is_approved = std::ranges::any_of(evidence.instructions, [&](const Instruction& approval) {
    return approves(approval, call.task, call.program) && approval.sent_at > failed->heard_at &&
           json_member(approval.interrupt, "earlier_call") != nullptr;
  });
  if (!is_approved) {
    evidence.chronicle.violate(Guarantee::kOnce, "{} was sent unapproved after {} had failed without proof",
                               call_name(call), call_name(*failed));
  }
  evidence.chronicle.count("a changed call approved after a failure");
}

}  // namespace

void check_repeats(Evidence& evidence, const Sending& call) {
  if (call.is_plain()) {
    if (call.effect == ToolEffect::kOnce) check_task_is_asked_for(evidence, call);
    return;
  }
  // A `key` says what a call means in all runs, and CallCheck holds those calls to it.
  if (call.effect == ToolEffect::kRead || !call.subject.empty()) return;
  const Deeds deeds = deeds_of(evidence, call.program);
  // CallCheck also judges whether the receiver can be trusted to know a resend.
  if (const auto own = deeds.find(call.idempotency_key); own != deeds.end() && own->second.counts()) return;
  if (evidence.runs_script(call.task)) return check_script_call(evidence, call, deeds);
  const ToolPlan& tool = *evidence.file().tool(call.program);
  check_equal_calls(evidence, call, tool, deeds);
  if (!tool.allows_repeats) check_call_after_failure(evidence, call, deeds);
}

}  // namespace perdure
