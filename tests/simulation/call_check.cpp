#include "tests/simulation/call_check.hpp"

#include <algorithm>
#include <functional>
#include <ranges>

namespace perdure {

void CallCheck::on_sent(const Sending& call) {
  const ToolPlan* tool = evidence_.revisions.at(call.revision).tool(call.program);
  std::string_view need = needs_approval(evidence_, call.revision, call) ? "its tool asks for one" : "";
  const Sending* conflict = nullptr;
  Deeds deeds;
  if (call.effect == ToolEffect::kRead) {
    if (tool != nullptr) check_read(call);
  } else {
    deeds = deeds_of(evidence_, call.program);
    const auto earlier = deeds.find(call.idempotency_key);
    if (earlier != deeds.end()) check_resend(call, earlier->second);
    if (earlier == deeds.end() || !earlier->second.counts()) check_repeat(call, deeds);
    if (earlier == deeds.end() && follows_left_over(call) && !may_have_been_let_go(call))
      need = "an earlier call is left over";
    if (!call.subject.empty()) conflict = check_subject(call, deeds);
    if (conflict != nullptr) need = "an earlier call has its key";
  }
  if (need.empty()) return;
  Approvals approvals = approvals_for(call, conflict);
  if (approvals.empty()) {
    evidence_.chronicle.violate(conflict != nullptr ? Guarantee::kKey : Guarantee::kApproval,
                                "{} was sent without an approval that covers it, though {}", call_name(call),
                                need);
    return;
  }
  evidence_.chronicle.count(fmt::format("a call approved because {}", need));
  if (!approvals.back()->edited.empty()) evidence_.chronicle.count("a call with edited arguments");
  if (call.effect == ToolEffect::kRead) return;
  covering_[call.idempotency_key] = std::move(approvals);
  check_approvals_are_not_shared(call, deeds);
}

// An approval lasts only as long as the answer that made its call.
bool CallCheck::has_current_answer(const Instruction& approval, const TaskName& task) const {
  const std::string_view program = stem_of(json_text(approval.interrupt, "tool"));
  if (program == stem_of(id_of(task))) return true;
  std::set<std::string> asked{shown_arguments(approval)};
  // A request can be about arguments that an earlier approval put in place.
  for (const auto& earlier : std::views::reverse(evidence_.instructions)) {
    if (approves(earlier, task, program) && asked.contains(earlier.edited))
      asked.insert(shown_arguments(earlier));
  }
  return std::ranges::any_of(evidence_.utterances, [&](const Utterance& answer) {
    return answer.is_current && answer.task == task && answer.given_at < approval.sent_at &&
           std::ranges::any_of(
               answer.calls,
               [&](const WantedCall& wanted) {
                 return wanted.program == program && asked.contains(wanted.arguments);
               });
  });
}

std::size_t CallCheck::times_wanted(const TaskName& task, std::string_view program,
                                    std::string_view arguments) const {
  std::size_t times = evidence_.answer_calls_for(task, program, arguments).size();
  for (const Instruction& approval : evidence_.instructions) {
    if (approval.edited == arguments && approves(approval, task, program) &&
        has_current_answer(approval, task))
      ++times;
  }
  return times;
}

std::set<std::string> CallCheck::left_overs(const TaskName& task, std::string_view program) const {
  std::map<std::string, std::size_t> made;
  for (const auto& entry : deeds_of(evidence_, program)) {
    const Deed& deed = entry.second;
    if (deed.first->task == task && deed.can_stand_in() && !may_be_permitted_again(evidence_, *deed.first))
      ++made[deed.first->arguments];
  }
  std::set<std::string> left;
  for (const auto& [arguments, times] : made) {
    if (times > times_wanted(task, program, arguments)) left.insert(arguments);
  }
  return left;
}

// The model gives each read arguments of its own, so that these name one step.
void CallCheck::check_read(const Sending& call) {
  if (times_wanted(call.task, call.program, call.arguments) == 0)
    evidence_.chronicle.violate(Guarantee::kResults, "{} was sent, and no current answer wants it",
                                call_name(call));
  for (const Sending& earlier : evidence_.sendings) {
    if (earlier.arguments != call.arguments || !earlier.succeeded()) continue;
    if (!may_have_been_cleared(evidence_, earlier))
      evidence_.chronicle.violate(Guarantee::kReplay, "{} ran again though its result was recorded",
                                  call_name(call));
  }
}

void CallCheck::check_resend(const Sending& call, const Deed& deed) {
  Chronicle& chronicle = evidence_.chronicle;
  if (deed.first->task != call.task || deed.first->arguments != call.arguments) {
    chronicle.violate(Guarantee::kOnce, "{} has the idempotency key of {}", call_name(call),
                      call_name(*deed.first));
  } else if (deed.is_confirmed) {
    chronicle.violate(Guarantee::kOnce, "{} was sent again after it had succeeded", call_name(call));
  } else if (call.effect == ToolEffect::kOnce && (call.is_plain() ? deed.can_stand_in() : deed.counts())) {
    chronicle.violate(Guarantee::kOnce, "{} was sent again, though it {}", call_name(call),
                      deed.acted ? "had acted" : "might have acted");
  }
  if (deed.is_unsettled) chronicle.count("an idempotent call resent in doubt");
  if (!deed.counts()) chronicle.count("a call resent that had not acted");
}

// Left-over calls are reused before anything is sent, so a call is never made more often than it is wanted.
void CallCheck::check_repeat(const Sending& call, const Deeds& deeds) {
  std::size_t made = 0;
  for (const auto& entry : deeds) {
    const Deed& deed = entry.second;
    if (deed.first->task != call.task || deed.first->arguments != call.arguments || !deed.can_stand_in())
      continue;
    if (may_be_permitted_again(evidence_, *deed.first)) {
      evidence_.chronicle.count("a call repeated with a permit");
    } else {
      ++made;
    }
  }
  const std::size_t wanted = call.is_plain() ? 1 : times_wanted(call.task, call.program, call.arguments);
  if (made < wanted + approved_lost_twins(evidence_, call)) return;
  evidence_.chronicle.violate(Guarantee::kOnce,
                              "{} was sent anew, though {} such calls were made and {} are wanted",
                              call_name(call), made, wanted);
}

const Sending* CallCheck::check_subject(const Sending& call, const Deeds& deeds) {
  std::vector<const Deed*> others;
  Moment freed = 0;  // A permit to repeat a call covers the calls that were sent before it, too.
  for (const auto& [key, deed] : deeds) {
    if (deed.first->subject != call.subject || key == call.idempotency_key || !deed.counts()) continue;
    others.push_back(&deed);
    if (deed.first->task == call.task && may_be_permitted_again(evidence_, *deed.first))
      freed = std::max(freed, deed.last->sent_at);
  }
  const Sending* latest = nullptr;
  for (const Deed* deed : others) {
    const Sending& other = *deed->first;
    if (other.sent_at <= freed) continue;
    if (deed->is_confirmed && other.arguments == call.arguments) {
      evidence_.chronicle.violate(Guarantee::kKey, "{} was sent, though {} had succeeded with its key",
                                  call_name(call), call_name(other));
    }
    if (deed->has_failed && !deed->can_stand_in())
      evidence_.chronicle.count("a key that a failed call had taken");
    if (latest == nullptr || other.sent_at > latest->sent_at) latest = &other;
  }
  return latest;
}

// A call that was wanted before the other was left over may have been let go before that, too.
bool CallCheck::follows_left_over(const Sending& call) const {
  if (!call.subject.empty()) return false;
  std::set<std::string> left = left_overs(call.task, call.program);
  left.erase(call.arguments);
  for (const Utterance& answer : evidence_.utterances) {
    if (!answer.is_current || answer.task != call.task) continue;
    for (const WantedCall& wanted : answer.calls) {
      if (wanted.program != call.program || wanted.arguments != call.arguments) continue;
      std::erase_if(left, [&](const std::string& other) { return !wanted.left_overs.contains(other); });
    }
  }
  return !left.empty();
}

// A crash between an intent's commit and its call leaves a call in doubt that the world never saw. What looks
// new from outside may then be its resend, if the call was free to go at that time.
bool CallCheck::may_have_been_let_go(const Sending& call) const {
  if (call.effect != ToolEffect::kIdempotent) return false;
  // A plain task's call is free to go until the task has made another.
  const auto first = std::ranges::find(evidence_.sendings, call.task, &Sending::task);
  if (call.is_plain() && evidence_.first_cutoff < first->sent_at) return true;
  const bool was_approved = std::ranges::any_of(evidence_.instructions, [&](const Instruction& approval) {
    return approves(approval, call.task, call.program) && approval.sent_at < evidence_.last_cutoff &&
           approved_arguments(approval) == call.arguments;
  });
  return was_approved || std::ranges::any_of(evidence_.utterances, [&](const Utterance& answer) {
           return answer.task == call.task && answer.given_at < evidence_.last_cutoff &&
                  std::ranges::any_of(
                      answer.calls,
                      [&](const WantedCall& wanted) {
                        return wanted.program == call.program && wanted.arguments == call.arguments &&
                               wanted.left_overs.size() == wanted.left_overs.count(call.arguments);
                      });
         });
}

CallCheck::Approvals CallCheck::approvals_for(const Sending& call, const Sending* conflict) const {
  const auto site_in = [&](unsigned revision) {
    const ToolPlan* tool = evidence_.revisions.at(revision).tool(call.program);
    // The engine does not see where a process sends its calls.
    return tool == nullptr || evidence_.is_external(call.task) ? 0 : tool->site;
  };
  Approvals approvals;
  for (const Instruction& approval : evidence_.instructions) {
    if (!approves(approval, call.task, call.program) || site_in(approval.revision) < site_in(call.revision))
      continue;
    if (approved_arguments(approval) != call.arguments) continue;
    const Json* shown = json_member(approval.interrupt, "earlier_call");
    const bool saw_conflict =
        conflict == nullptr ||
        (shown != nullptr && (conflict->sent_at < approval.sent_at ||
                              canonical_json(shown->at("arguments")) == conflict->arguments));
    if (saw_conflict && has_current_answer(approval, call.task)) approvals.push_back(&approval);
  }
  return approvals;
}

// Equal calls cannot be told apart from outside, so this looks for any way to give each its own approval.
void CallCheck::check_approvals_are_not_shared(const Sending& call, const Deeds& deeds) {
  std::map<const Instruction*, std::string_view> spent_on;
  std::set<const Instruction*> tried;
  const std::function<bool(std::string_view)> provide = [&](std::string_view key) {
    return std::ranges::any_of(covering_.find(key)->second, [&](const Instruction* approval) {
      if (!tried.insert(approval).second) return false;
      const auto spent = spent_on.find(approval);
      if (spent != spent_on.end() && !provide(spent->second)) return false;
      spent_on[approval] = key;
      return true;
    });
  };
  bool provided = provide(call.idempotency_key);
  for (const auto& [key, deed] : deeds) {
    if (key == call.idempotency_key || !covering_.contains(key) || !deed.counts()) continue;
    // A call that was given up while in doubt never came to a result, so its approval is unspent.
    if (!deed.is_confirmed && may_be_permitted_again(evidence_, *deed.first)) continue;
    tried.clear();
    provided = provided && provide(key);
  }
  if (!provided)
    evidence_.chronicle.violate(Guarantee::kApproval, "{} was sent on an approval that another call had used",
                                call_name(call));
}

}  // namespace perdure
