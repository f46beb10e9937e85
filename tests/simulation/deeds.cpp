#include "tests/simulation/deeds.hpp"

#include <algorithm>

namespace perdure {
namespace {

// A person who settles the last send of a call speaks for all of them.
bool may_be_settled(const Evidence& evidence, const Sending& call) {
  return std::ranges::any_of(evidence.instructions, [&](const Instruction& resolve) {
    return resolve.verb == Verb::kResolve && resolve.idempotency_key == call.idempotency_key &&
           resolve.may_follow(call.heard_at);
  });
}

}  // namespace

Deeds deeds_of(const Evidence& evidence, std::string_view program) {
  Deeds deeds;
  for (const Sending& call : evidence.sendings) {
    if (call.program != program || call.effect == ToolEffect::kRead) continue;
    Deed& deed = deeds[call.idempotency_key];
    if (deed.first == nullptr) deed.first = &call;
    deed.last = &call;
    deed.acted |= call.acted;
    deed.is_confirmed |= call.succeeded();
    deed.is_unsettled |= call.is_under_way() || is_in_doubt(evidence, call);
    deed.has_failed |= call.failed_without_proof() && !may_be_settled(evidence, call);
  }
  for (const Instruction& resolve : evidence.instructions) {
    const auto deed = deeds.find(resolve.idempotency_key);
    if (deed != deeds.end() && resolve.accepted && resolve.ran) deed->second.is_confirmed = true;
  }
  return deeds;
}

bool is_in_doubt(const Evidence& evidence, const Sending& call) {
  return !call.is_under_way() && call.heard == Heard::kDoubt && !may_be_settled(evidence, call);
}

bool may_be_permitted_again(const Evidence& evidence, const Sending& call) {
  return std::ranges::any_of(evidence.instructions, [&](const Instruction& permit) {
    return permit.repeats && (permit.repeats->empty() || *permit.repeats == call.program) &&
           permit.takes(call.task) && permit.may_follow(call.sent_at);
  });
}

bool may_have_been_cleared(const Evidence& evidence, const Sending& call) {
  const auto marks_success = [&](const Instruction& mark) {
    return mark.state == "success" && mark.takes(call.task);
  };
  // A model's call goes with its answer. A script's stays the same call when its task starts again from the
  // top.
  const bool may_start_over =
      evidence.runs_script(call.task) && (evidence.finished_scripts.contains(call.task) ||
                                          std::ranges::any_of(evidence.instructions, marks_success));
  return std::ranges::any_of(evidence.instructions, [&](const Instruction& clear) {
    return (clear.kept_answers || (may_start_over && (clear.verb == Verb::kClear || clear.downstream))) &&
           clear.takes(call.task) && clear.may_follow(call.sent_at);
  });
}

bool needs_approval(const ToolPlan& tool, const Json& arguments) {
  if (tool.approval != ApprovalRule::kLargeAmounts) return tool.approval == ApprovalRule::kAlways;
  const Json* amount = json_member(arguments, "amount");
  return amount == nullptr || !amount->is_number() || amount->to_number<double>() > kLargeAmount;
}

bool needs_approval(const Evidence& evidence, unsigned revision, const Sending& call) {
  const ToolPlan* tool = evidence.revisions.at(revision).tool(call.program);
  return tool != nullptr && tool->approval != ApprovalRule::kNever &&
         needs_approval(*tool, *parse_json(call.arguments));
}

bool approves(const Instruction& approval, const TaskName& task, std::string_view program) {
  return approval.verb == Verb::kApprove && approval.answers(task) &&
         stem_of(json_text(approval.interrupt, "tool")) == program;
}

std::size_t approved_lost_twins(const Evidence& evidence, const Sending& call) {
  const auto is_for_call = [&](const Instruction& approval) {
    return approves(approval, call.task, call.program) && shown_arguments(approval) == call.arguments;
  };
  if (!evidence.runs_script(call.task) || std::ranges::none_of(evidence.instructions, is_for_call)) return 0;
  std::set<std::string_view> steps;
  for (const Utterance& step : evidence.utterances) {
    if (step.task == call.task && step.calls.front().program == call.program &&
        step.calls.front().arguments == call.arguments)
      steps.insert(step.text);
  }
  return steps.size() - evidence.answer_calls_for(call.task, call.program, call.arguments).size();
}

std::string shown_arguments(const Instruction& approval) {
  return canonical_json(approval.interrupt.at("arguments"));
}

std::string approved_arguments(const Instruction& approval) {
  return approval.edited.empty() ? shown_arguments(approval) : approval.edited;
}

std::string call_name(const Sending& call) {
  return fmt::format("{}{} of {}", call.program, call.arguments, call.task);
}

}  // namespace perdure
