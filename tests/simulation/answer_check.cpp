#include "tests/simulation/answer_check.hpp"

#include <algorithm>

#include "tests/simulation/deeds.hpp"
#include "tests/simulation/order_check.hpp"

namespace perdure {
namespace {

bool may_reject_when_late(const Evidence& evidence, const TaskName& task) {
  return std::ranges::any_of(evidence.revisions, [&](const Blueprint& file) {
    const TaskPlan* plan = file.task(id_of(task));
    return plan != nullptr && plan->rejects_when_late;
  });
}

}  // namespace

void check_guarded_text(Evidence& evidence, const TaskName& task, const AgentPlan& agent,
                        std::string_view stage, std::string_view text) {
  if (evidence.is_external(task)) return;  // Its program has no guardrails.
  const bool is_input = stage == "input";
  if ((is_input ? agent.blocks_input : agent.blocks_output) && mentions(text, kBannedWord))
    evidence.chronicle.violate(Guarantee::kApproval, "the {} \"{}\" of {} got past a block", stage, text,
                               task);
  if (!(is_input ? agent.asks_about_input : agent.asks_about_output) || !mentions(text, kRiskyWord)) return;
  const bool is_approved = std::ranges::any_of(evidence.instructions, [&](const Instruction& approval) {
    return approval.verb == Verb::kApprove && approval.answers(task) &&
           json_text(approval.interrupt.at("arguments"), stage) == text;
  });
  if (!is_approved)
    evidence.chronicle.violate(Guarantee::kApproval, "the {} \"{}\" of {} was never approved", stage, text,
                               task);
  evidence.chronicle.count(fmt::format("an {} approved past a guardrail", stage));
}

void AnswerCheck::on_asked(const Utterance& asked, const Transcript& request, unsigned revision) {
  check_guarded_text(evidence_, asked.task, *evidence_.revisions.at(revision).agent(request.instructions),
                     "input", request.prompt.text());
  if (const auto current = evidence_.current_answers(asked.conversation); asked.turn < current.size()) {
    const Utterance& recorded = *current[asked.turn];
    const std::string_view cause = cause_to_ask_again(recorded, asked);
    if (cause.empty()) {
      evidence_.chronicle.violate(Guarantee::kReplay,
                                  "the model was asked again for \"{}\" of {}, without a cause",
                                  recorded.text, asked.task);
      return;
    }
    evidence_.chronicle.count(fmt::format("an answer asked for again after {}", cause));
    supersede(recorded);
  }
  check_history(asked, request, revision);
}

void AnswerCheck::on_answer_given(const Utterance& asked, std::string_view text) {
  const auto current = evidence_.current_answers(asked.conversation);
  const Utterance* answer = asked.turn < current.size() ? current[asked.turn] : nullptr;
  if (answer == nullptr || answer->text != text || answer->setting != asked.setting ||
      answer->told != asked.told)
    evidence_.chronicle.violate(Guarantee::kResults, "{} was given \"{}\", which answers another request",
                                asked.conversation, text);
}

void AnswerCheck::on_script_result(const Utterance& step, const ToolResult& result,
                                   std::set<std::string>& earlier) {
  const WantedCall& call = step.calls.front();
  const std::string& text = result.content.text();
  const bool is_repeated = !evidence_.file().tool(call.program)->keyed && text.starts_with("result") &&
                           !earlier.insert(text).second;
  if (is_repeated || !is_true_result(step, call, result, evidence_.file().revision))
    evidence_.chronicle.violate(Guarantee::kResults, "the script of {} was told that {}{} gave {}", step.task,
                                call.program, call.arguments, text);
}

// A changed history is no cause: whatever changed it has had to show its own.
std::string_view AnswerCheck::cause_to_ask_again(const Utterance& recorded, const Utterance& asked) const {
  if (recorded.setting != asked.setting) return "a change of its request";
  if (recorded.is_invalid || may_end_in_banned_text(recorded)) return "a fault of the model";
  if (follows_success(recorded)) return "a success was cleared";
  const bool is_cleared = std::ranges::any_of(evidence_.instructions, [&](const Instruction& clear) {
    return clear.kept_answers && clear.answers(recorded.task) && clear.may_follow(recorded.given_at) &&
           !clear.kept_answers->contains(recorded.text);
  });
  if (is_cleared) return "a clear from a step";
  if (was_changed_and_back(recorded)) return "two changes of its request";
  return was_withdrawn(recorded) ? "its request for approval was withdrawn" : "";
}

// Under a stop rule the output is a call's result, and only an inner agent's can have the word.
bool AnswerCheck::may_end_in_banned_text(const Utterance& recorded) const {
  if (evidence_.is_external(recorded.task)) return false;
  if (recorded.calls.empty()) return mentions(recorded.text, kBannedWord);
  const bool is_last = evidence_.current_answers(recorded.conversation).back() == &recorded;
  if (!is_last || !evidence_.file().agent(recorded.setting)->stops_early) return false;
  return std::ranges::any_of(recorded.calls, [&](const WantedCall& call) {
    const auto inner = evidence_.current_answers(call.inner);
    return !inner.empty() && may_end_in_banned_text(*inner.back());
  });
}

bool AnswerCheck::follows_success(const Utterance& recorded) const {
  if (recorded.turn > 0 || recorded.conversation != recorded.task) return false;
  const auto turns = evidence_.current_answers(recorded.conversation);
  const bool may_stop_early =
      evidence_.file().agent(recorded.setting)->stops_early && !evidence_.is_external(recorded.task);
  Moment succeeded = kNotYet;
  if (turns.back()->calls.empty() || may_stop_early) succeeded = turns.back()->given_at;
  for (const Instruction& mark : evidence_.instructions) {
    if (mark.state == "success" && mark.takes(recorded.task) && mark.may_follow(recorded.given_at))
      succeeded = std::min(succeeded, std::max(mark.sent_at, recorded.given_at));
  }
  return std::ranges::any_of(evidence_.instructions, [&](const Instruction& clear) {
    // To permit a repeat of the calls of a task that the file has dropped is to give up its answers as well.
    const bool is_given_up = clear.repeats && id_of(recorded.task).front() == kExtraTask;
    return (clear.verb == Verb::kClear || clear.downstream) && clear.takes(recorded.task) &&
           clear.may_follow(is_given_up ? recorded.given_at : succeeded);
  });
}

// The changed request may have been stopped before it left, so only the API can say that there was one. Each
// change takes a clear.
bool AnswerCheck::was_changed_and_back(const Utterance& recorded) const {
  const auto clears = std::ranges::count_if(evidence_.instructions, [&](const Instruction& clear) {
    return clear.verb == Verb::kClear && clear.takes(recorded.task) && clear.may_follow(recorded.given_at);
  });
  if (clears < 2) return false;
  const Json journal = onlooker_.journal(recorded.task);
  const JsonArray& steps = journal.at("steps").as_array();
  return std::ranges::any_of(journal.at("supersessions").as_array(), [&](const Json& supersession) {
    const auto first = supersession.at("step").to_number<std::size_t>();
    return json_text(steps.at(first - 1), "text") == recorded.text &&
           json_text(supersession, "cause") == "diverged" &&
           supersession.at("attempt") != steps.back().at("attempt");
  });
}

// Only the API can say that a request was open. It must also have been the only kind: an answer stays if a
// person has decided any of its calls.
bool AnswerCheck::was_withdrawn(const Utterance& recorded) const {
  const bool is_changed_by_admin =
      std::ranges::any_of(evidence_.instructions, [&](const Instruction& instruction) {
        return instruction.is_admin_command() && instruction.takes(recorded.task) &&
               instruction.may_follow(recorded.given_at);
      });
  if (!is_changed_by_admin) return false;
  const Json journal = onlooker_.journal(recorded.task);
  const auto step_at = [&](const Json& number) -> const Json& {
    return journal.at("steps").at(number.to_number<std::size_t>() - 1);
  };
  for (const Json& supersession : journal.at("supersessions").as_array()) {
    if (json_text(step_at(supersession.at("step")), "text") != recorded.text) continue;
    std::set<std::string_view> requests;
    for (const Json& number : supersession.at("steps").as_array()) {
      if (json_text(step_at(number), "kind") == "approval")
        requests.insert(json_text(step_at(number), "outcome"));
    }
    return requests == std::set<std::string_view>{"open"};
  }
  return false;
}

// With an answer go the later ones of its conversation, and those of each caller that could have heard of it.
void AnswerCheck::supersede(const Utterance& answer) {
  std::size_t first = answer.turn;
  for (const Utterance* from = &answer; from != nullptr; ++first) {
    const std::string& conversation = from->conversation;
    for (Utterance* later : evidence_.current_answers(conversation)) {
      if (later->turn >= first) take_back(*later);
    }
    const auto caller = std::ranges::find_if(evidence_.utterances, [&](const Utterance& other) {
      return std::ranges::count(other.calls, conversation, &WantedCall::inner) > 0;
    });
    from = caller == evidence_.utterances.end() ? nullptr : &*caller;
    if (from != nullptr) first = from->turn;
  }
}

void AnswerCheck::take_back(Utterance& answer) {
  answer.is_current = false;
  for (const WantedCall& call : answer.calls) {
    for (Utterance* inner : evidence_.current_answers(call.inner)) take_back(*inner);
  }
}

void AnswerCheck::check_history(const Utterance& asked, const Transcript& request, unsigned revision) {
  Chronicle& chronicle = evidence_.chronicle;
  const auto current = evidence_.current_answers(asked.conversation);
  std::set<std::string_view> shown;
  for (std::size_t turn = 0; turn < request.turns.size(); ++turn) {
    const auto& results = request.turns[turn].results;
    const std::vector<std::string>& told = turn + 1 < current.size() ? current[turn + 1]->told : asked.told;
    if (turn >= current.size() || current[turn]->text != request.turns[turn].answer->text ||
        results.size() != current[turn]->calls.size() ||
        !std::ranges::equal(results, told, {}, [](const auto& result) { return result->content.text(); })) {
      chronicle.violate(Guarantee::kResults, "turn {} of {} is not as the model had it", turn + 1,
                        asked.conversation);
      return;
    }
    for (std::size_t i = 0; i < results.size(); ++i) {
      const WantedCall& call = current[turn]->calls[i];
      const ToolPlan* tool = evidence_.file().tool(call.program);
      const ToolResult& result = *results[i];
      const bool is_repeated = tool != nullptr && !tool->keyed &&
                               result.content.text().starts_with("result") &&
                               !shown.insert(result.content.text()).second;
      const bool is_new = turn + 1 == request.turns.size();
      if (is_repeated || (is_new && !is_true_result(*current[turn], call, result, revision))) {
        chronicle.violate(Guarantee::kResults, "{} was told that {}{} gave {}", asked.conversation,
                          call.program, call.arguments, result.content.text());
      }
    }
    if (turn + 1 == request.turns.size()) check_order(evidence_, *current[turn], results);
  }
}

bool AnswerCheck::is_true_result(const Utterance& answer, const WantedCall& call, const ToolResult& result,
                                 unsigned revision) {
  if (!call.inner.empty()) {
    check_inner_result(answer, call, result, revision);
    return true;
  }
  if (const auto told = parse_json(result.content.text());
      told && json_member(*told, "arguments") != nullptr) {
    const WantedCall edited{call.program, canonical_json(told->at("arguments"))};
    const bool was_edited = std::ranges::any_of(evidence_.instructions, [&](const Instruction& approval) {
      return approval.answers(answer.task) && approval.edited == edited.arguments;
    });
    return was_edited && is_true_result(answer, edited,
                                        {std::string(json_text(*told, "result")), result.is_error}, revision);
  }
  if (result.is_error) return is_true_error(answer, call, result);
  // A duplicate can only have the result of a call that is left over.
  const bool may_have_changed = evidence_.is_external(answer.task) && evidence_.revisions.size() > 1;
  if (call.is_duplicate && !may_have_changed &&
      std::ranges::none_of(evidence_.instructions, &Instruction::is_admin_command))
    return false;
  const auto source = std::ranges::find_if(evidence_.sendings, [&](const Sending& sent) {
    if (!sent.acted || sent.program != call.program || sent.arguments != call.arguments) return false;
    if (sent.task != answer.task && sent.subject.empty()) return false;
    if (sent.result == result.content.text()) return true;
    // Unless a person gives its output, the model is only told that it ran.
    return !result.content.text().starts_with("result") && evidence_.is_said_to_have_run(sent);
  });
  if (source == evidence_.sendings.end()) return false;
  if (run_of(source->task) != run_of(answer.task))
    evidence_.chronicle.count("a result reused from another run");
  if (source->task == answer.task && source->subject.empty() && source->sent_at < answer.given_at)
    evidence_.chronicle.count("a left-over result reused");
  return true;
}

bool AnswerCheck::is_true_error(const Utterance& answer, const WantedCall& call,
                                const ToolResult& result) const {
  const std::string error = error_in(result);
  if (error == "not_run") return true;  // check_order() asks why.
  if (error == "duplicate") {
    evidence_.chronicle.count("a duplicate told to the model");
    return call.is_duplicate;
  }
  if (error == "rejected") {
    evidence_.chronicle.count("a rejection told to the model");
    return may_reject_when_late(evidence_, answer.task) ||
           std::ranges::any_of(evidence_.instructions, [&](const Instruction& rejection) {
             return rejection.verb == Verb::kReject && rejection.answers(answer.task) &&
                    rejection.sent_at > answer.given_at;
           });
  }
  if (error != "tool_failed") return call.is_malformed;
  const Deeds deeds = deeds_of(evidence_, call.program);
  return std::ranges::any_of(evidence_.sendings, [&](const Sending& sent) {
    if (sent.program != call.program) return false;
    // A model that hears of a failure takes it that nothing happened, so it never hears of a call in doubt.
    // A process also tells its model of a call that could not be sent.
    const bool is_told =
        sent.gave_error || (sent.heard == Heard::kProof && evidence_.is_external(answer.task));
    const bool has_failed = sent.effect == ToolEffect::kRead
                                ? !sent.is_under_way() && !sent.succeeded()
                                : is_told && !deeds.at(sent.idempotency_key).is_unsettled;
    // The failure that a process is given again does not repeat a person's edit.
    const bool is_edited = evidence_.is_external(answer.task) &&
                           std::ranges::any_of(evidence_.instructions, [&](const Instruction& approval) {
                             return approval.answers(answer.task) && approval.edited == sent.arguments;
                           });
    return has_failed && sent.task == answer.task && (sent.arguments == call.arguments || is_edited) &&
           sent.sent_at > answer.given_at;
  });
}

void AnswerCheck::check_inner_result(const Utterance& answer, const WantedCall& call,
                                     const ToolResult& result, unsigned revision) {
  const auto inner = evidence_.current_answers(call.inner);
  if (inner.empty() || !inner.back()->calls.empty() || inner.back()->text != result.content.text()) {
    evidence_.chronicle.violate(Guarantee::kInterrupt,
                                "{} was given \"{}\" for an inner agent that has not said so",
                                answer.conversation, result.content.text());
    return;
  }
  evidence_.chronicle.count("an inner agent's result");
  check_guarded_text(evidence_, answer.task, *evidence_.revisions.at(revision).agent(call.program), "output",
                     result.content.text());
}

}  // namespace perdure
