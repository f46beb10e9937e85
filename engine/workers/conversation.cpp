#include "engine/workers/conversation.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "engine/replay/approval.hpp"
#include "engine/state/task_scope.hpp"
#include "engine/workers/final_answer.hpp"
#include "engine/workers/planned_call.hpp"
#include "engine/workers/typed_output.hpp"

namespace perdure {
namespace {

// There `rejected` alone is a condition.
class StopScope final : public Scope {
 public:
  StopScope(const Scope& outer, const JsonObject& facts) : names_(outer, facts) {}

  const Json* root(std::string_view name) const override { return names_.root(name); }
  const Json* task_field(std::string_view task, std::string_view field) const override {
    return names_.task_field(task, field);
  }
  bool takes_lists_as_conditions() const override { return true; }

 private:
  WiderScope names_;
};

}  // namespace

void CallSlot::fill(CallEnd end) const {
  conversation->turn.results[index] = edit ? edited_result(*edit, *end.result) : end.result;
  conversation->call_ends[index] = std::move(end);
  --conversation->missing_results;
}

Conversation::Conversation(const Toolbox& toolbox, const std::shared_ptr<Transcript>& transcript,
                           const StepPath& caller_path, std::string_view session_key)
    : tools(toolbox),
      agent(toolbox.agent()),
      models(transcript),
      fingerprint(*transcript, session_key),
      input(transcript->prompt.text()),
      path(caller_path.turn(1)) {
  for (const Turn& given : transcript->turns) {
    if (!given.follow_up.empty()) input = given.follow_up.text();
  }
}

void Conversation::go_on_from(const SessionHistory& history) {
  session = &history;
  if (history.turns.empty()) return;
  std::vector<Turn> turns = history.turns;
  turns.back().follow_up.append(models.first().prompt);
  models.show_session(history.opening, std::move(turns));
}

void Conversation::hear(const ToldMessage& message) {
  if (message.number <= last_heard) return;
  last_heard = message.number;
  fingerprint.add(message);
  heard_in_turn.push_back(message);
  heard.emplace_back(compacted ? compacted->turns.size() : models.first().turns.size(), message.for_model());
  if (compacted) compacted->turns.back().follow_up.append(heard.back().second);
  models.add_message(heard.back().second);
}

bool Conversation::is_guarded() const {
  return std::ranges::count(agent.guardrails, GuardStage::kOutput, &GuardrailDef::stage) > 0 ||
         (caller.conversation != nullptr && caller.conversation->is_guarded());
}

void Conversation::next_turn() {
  fingerprint.add(turn);
  heard_in_turn.clear();
  if (compacted) compacted->turns.push_back(turn);
  compaction_steps = 0;
  models.add_turn(std::exchange(turn, {}), std::move(answered_by));
  inner.clear();
  path = path.next();
}

Result<void> Conversation::apply_stop_rule(const Scope& scope) {
  // To read back is no progress, and a page is no output.
  const auto is_read_back = [this](const RequestedCall& call) { return reads_back(call); };
  if (!agent.stop_when || std::ranges::all_of(turn.answer->calls, is_read_back)) return {};
  const StopScope seen(scope, stop_facts);
  const auto holds = [&] { return agent.stop_when->test(seen); };
  const auto held = [&] {
    const Result<bool> truth = holds();
    return truth && *truth;
  };
  // The call that decides is the one that makes the rule true. If none does, it is the last with a result.
  stop_facts["turns"] = path.position();
  std::optional<std::size_t> deciding;
  std::size_t last = call_ends.size() - 1;
  while (is_read_back(turn.answer->calls[last])) --last;
  bool before = held();
  for (std::size_t i = 0; i < call_ends.size(); ++i) {
    const bool succeeded = !call_ends[i].result->is_error && !is_read_back(turn.answer->calls[i]);
    if (succeeded) last = i;
    if (!succeeded && !call_ends[i].rejected) continue;
    stop_facts[succeeded ? "called" : "rejected"].get_array().emplace_back(turn.answer->calls[i].name);
    const bool after = held();
    if (after && !before) deciding = i;
    before = after;
  }
  const Result<bool> stops = holds();
  if (!stops) return in_key("stop_when of " + agent.name, stops.error());
  // The model will never hear of a rejection in this turn, so that is what the conversation ends with.
  const auto rejection = std::ranges::find_if(call_ends, &CallEnd::rejected);
  if (rejection != call_ends.end()) deciding = static_cast<std::size_t>(rejection - call_ends.begin());
  const std::size_t call = deciding.value_or(last);
  if (*stops) ending = ConversationEnd{call_ends[call], turn.answer->calls[call].name};
  return {};
}

void Conversation::take_final_answer(bool output_is_dropped) {
  if (turn.answer->paused) return;
  std::string text = turn.answer->output.value_or(turn.answer->text);
  std::optional<AnswerFlaw> flaw = turn.answer->flaw;
  const auto has_calls = [](const Turn& earlier) { return !earlier.results.empty(); };
  if (flaw == AnswerFlaw::kEmpty && output_is_dropped &&
      std::ranges::any_of(std::span(compacted ? compacted->turns : models.first().turns)
                              .subspan(models.first().session_turns),
                          has_calls))
    flaw.reset();
  std::string correction;
  if (agent.output_schema) {
    if (const auto value = read_typed_output(*agent.output_schema, text)) {
      text = to_json(*value);
      flaw.reset();
    } else {
      correction = correction_for(value.error());
    }
  }
  if (flaw) correction = correction_for(*flaw);
  const unsigned allowed = agent.output_schema ? agent.output_schema->corrections : kFinalAnswerCorrections;
  if (!correction.empty() && corrections++ < allowed) {
    turn.follow_up = std::move(correction);
    return;
  }
  ending =
      ConversationEnd{.end = {std::make_shared<const ToolResult>(ToolResult{std::move(text)})}, .flaw = flaw};
}

}  // namespace perdure
