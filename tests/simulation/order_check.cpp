#include "tests/simulation/order_check.hpp"

#include <algorithm>

#include "tests/simulation/deeds.hpp"

namespace perdure {
namespace {

// The effects before the call in its answer, after those before each call of an inner agent that led to it.
std::vector<AnswerCall> effects_before(const Evidence& evidence, const AnswerCall& asked) {
  std::vector<AnswerCall> effects;
  for (const Utterance& caller : evidence.utterances) {
    const auto call = std::ranges::find(caller.calls, asked.answer->conversation, &WantedCall::inner);
    if (call != caller.calls.end()) effects = effects_before(evidence, {&caller, &*call});
  }
  for (const WantedCall& earlier : asked.answer->calls) {
    if (&earlier == asked.call) break;
    if (earlier.is_effect) effects.push_back({asked.answer, &earlier});
  }
  return effects;
}

// Whether the inner agent, or one of its own, has wanted an effect.
bool has_wanted_effects(const Evidence& evidence, const WantedCall& agent) {
  return !agent.inner.empty() && std::ranges::any_of(evidence.utterances, [&](const Utterance& answer) {
    return answer.conversation == agent.inner &&
           std::ranges::any_of(answer.calls, [&](const WantedCall& call) {
             return call.is_effect || has_wanted_effects(evidence, call);
           });
  });
}

bool was_approved(const Evidence& evidence, const AnswerCall& asked) {
  return std::ranges::any_of(evidence.instructions, [&](const Instruction& approval) {
    return approves(approval, asked.answer->task, asked.call->program) &&
           shown_arguments(approval) == asked.call->arguments && approval.sent_at > asked.answer->given_at;
  });
}

bool was_edited(const Evidence& evidence, const AnswerCall& asked) {
  return std::ranges::any_of(evidence.instructions, [&](const Instruction& approval) {
    return approves(approval, asked.answer->task, asked.call->program) && !approval.edited.empty() &&
           shown_arguments(approval) == asked.call->arguments;
  });
}

bool may_have_succeeded(const Evidence& evidence, const AnswerCall& asked) {
  return was_edited(evidence, asked) || std::ranges::any_of(evidence.sendings, [&](const Sending& sent) {
           if (sent.program != asked.call->program || sent.arguments != asked.call->arguments) return false;
           if (sent.task != asked.answer->task && sent.subject.empty()) return false;
           return sent.succeeded() || evidence.is_said_to_have_run(sent);
         });
}

// The latest send that can only have been made for that call of the answer, or null.
const Sending* send_for(const Evidence& evidence, const AnswerCall& asked) {
  const TaskName& task = asked.answer->task;
  if (evidence.answer_calls_for(task, asked.call->program, asked.call->arguments).size() != 1) return nullptr;
  // A person's edit can give another call these arguments.
  if (std::ranges::any_of(evidence.instructions, [&](const Instruction& approval) {
        return approves(approval, task, asked.call->program) && approval.edited == asked.call->arguments;
      }))
    return nullptr;
  const Sending* latest = nullptr;
  for (const Sending& sent : evidence.sendings) {
    if (sent.task == task && sent.program == asked.call->program && sent.arguments == asked.call->arguments &&
        sent.sent_at > asked.answer->given_at)
      latest = &sent;
  }
  return latest;
}

// Whether another call has been sent with its key since.
bool has_lost_its_key(const Evidence& evidence, const Sending& call) {
  return !call.subject.empty() && std::ranges::any_of(evidence.sendings, [&](const Sending& other) {
    return other.program == call.program && other.subject == call.subject && other.sent_at > call.sent_at;
  });
}

// A call in doubt has had its turn. After a crash its resend may be the first that the receiver sees of it.
bool may_be_resent(const Evidence& evidence, const Sending& call) {
  return call.effect == ToolEffect::kIdempotent &&
         (evidence.first_cutoff != kNotYet ||
          std::ranges::any_of(evidence.sendings, [&](const Sending& earlier) {
            return earlier.idempotency_key == call.idempotency_key && is_in_doubt(evidence, earlier);
          }));
}

// The effect that keeps the call from going now, or null.
const WantedCall* obstacle_to(const Evidence& evidence, const AnswerCall& asked, unsigned revision) {
  const bool passes_requests = !asked.call->is_effect || was_approved(evidence, asked);
  for (const AnswerCall& earlier : effects_before(evidence, asked)) {
    if (may_have_succeeded(evidence, earlier)) continue;
    if (!passes_requests) return earlier.call;
    // Nothing outside says whether a call that has not left is waiting for a person.
    const Sending* sent = send_for(evidence, earlier);
    if (sent == nullptr) continue;
    // A call that has left can turn into a request before it is sent again.
    const bool was_request = was_approved(evidence, earlier) || needs_approval(evidence, revision, *sent) ||
                             has_lost_its_key(evidence, *sent);
    if (asked.call->is_effect ? sent->is_under_way() || !was_request : sent->is_under_way() && !was_request)
      return earlier.call;
  }
  return nullptr;
}

// Whether the result comes from a send that nothing but this answer can have caused.
bool was_sent_unapproved(const Evidence& evidence, const AnswerCall& asked, const ToolResult& result) {
  const Sending* sent = send_for(evidence, asked);
  const bool is_cleared = std::ranges::any_of(evidence.instructions, [&](const Instruction& clear) {
    return clear.kept_answers && clear.takes(asked.answer->task) && clear.may_follow(asked.answer->given_at);
  });
  return sent != nullptr && sent->result == result.content.text() && !is_cleared &&
         !was_approved(evidence, asked) && !may_be_resent(evidence, *sent);
}

}  // namespace

std::string error_in(const ToolResult& result) {
  const auto told = parse_json(result.content.text());
  if (!told || !result.is_error) return "";
  // A person's edit wraps the result.
  if (json_member(*told, "result") != nullptr)
    return error_in({std::string(json_text(*told, "result")), true});
  return std::string(json_text(*told, "error"));
}

void check_order(Evidence& evidence, const Sending& call) {
  if (call.is_plain() || evidence.file().tool(call.program)->is_parallel) return;
  const bool is_a_persons = std::ranges::any_of(evidence.instructions, [&](const Instruction& approval) {
    return approves(approval, call.task, call.program) && approval.edited == call.arguments;
  });
  if (is_a_persons || may_be_resent(evidence, call)) return;
  const WantedCall* obstacle = nullptr;
  for (const AnswerCall& asked : evidence.answer_calls_for(call.task, call.program, call.arguments)) {
    obstacle = obstacle_to(evidence, asked, call.revision);
    if (obstacle != nullptr) continue;
    if (!effects_before(evidence, asked).empty()) evidence.chronicle.count("a call behind an effect");
    return;
  }
  if (obstacle == nullptr) return;
  evidence.chronicle.violate(Guarantee::kOrder, "{} was sent, though {}{} before it has not succeeded",
                             call_name(call), obstacle->program, obstacle->arguments);
}

void check_order(Evidence& evidence, const Utterance& answer,
                 const std::vector<std::shared_ptr<const ToolResult>>& results) {
  Chronicle& chronicle = evidence.chronicle;
  const bool follows_callers_effects =
      !results.empty() && !effects_before(evidence, {&answer, answer.calls.data()}).empty();
  bool follows_error = false;
  bool follows_agents_effects = false;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const WantedCall& call = answer.calls[i];
    const std::string error = error_in(*results[i]);
    const bool is_ordered = call.is_effect && !evidence.file().tool(call.program)->is_parallel;
    if (error == "not_run") {
      chronicle.count(follows_error ? "a call not run after another" : "a call not run after its caller's");
      if (!is_ordered || !(follows_error || follows_callers_effects || follows_agents_effects))
        chronicle.violate(Guarantee::kOrder, "call {} of \"{}\" did not run, without a cause", i + 1,
                          answer.text);
    } else if (follows_error && call.is_effect && !results[i]->is_error) {
      chronicle.count(is_ordered ? "a result after an earlier call's error"
                                 : "a parallel call after an error");
      if (is_ordered && was_sent_unapproved(evidence, {&answer, &call}, *results[i]))
        chronicle.violate(Guarantee::kOrder, "call {} of \"{}\" ran after an error", i + 1, answer.text);
    }
    follows_error |= call.is_effect && results[i]->is_error && error != "duplicate";
    follows_agents_effects |= has_wanted_effects(evidence, call);
  }
}

}  // namespace perdure
