#include "engine/replay/session.hpp"

#include <fmt/core.h>

#include <ranges>

#include "engine/base/digest.hpp"
#include "engine/base/text.hpp"
#include "engine/calls/render_wait.hpp"
#include "engine/replay/approval.hpp"
#include "engine/state/task_scope.hpp"

namespace perdure {
namespace {

const Step* answer_at(const StepLog& log, const StepPath& turn) {
  const Step* step = log.current(turn, StepKind::kModel);
  return step != nullptr && step->replays() && step->end.answer ? step : nullptr;
}

std::shared_ptr<const ToolResult> recorded_result(const StepLog& log, const StepPath& call);

// An inner agent's step has no result of its own.
std::shared_ptr<const ToolResult> inner_result(const StepLog& log, const StepPath& call) {
  const Step* last = nullptr;
  for (StepPath turn = call.turn(1); const Step* step = answer_at(log, turn); turn = turn.next()) last = step;
  if (last == nullptr) return nullptr;
  const Answer& answer = *last->end.answer;
  if (answer.calls.empty())
    return std::make_shared<const ToolResult>(ToolResult{answer.output.value_or(answer.text)});
  return recorded_result(log, last->began.path.call(static_cast<std::uint32_t>(answer.calls.size())));
}

std::shared_ptr<const ToolResult> recorded_result(const StepLog& log, const StepPath& call) {
  if (const Step* rejection = rejection_of(log, call)) return rejection->end.result;
  const Step* step = log.current(call, StepKind::kTool);
  if (step == nullptr) return nullptr;
  std::shared_ptr<const ToolResult> result =
      step->began.kind() == StepKind::kAgent ? inner_result(log, call) : step->end.result;
  const Step* approval = log.current(call, StepKind::kApproval);
  return result && approval != nullptr && approval->end.result ? edited_result(*approval->end.result, *result)
                                                               : result;
}

std::string_view effect_in_words(const LedgerEntry& entry) {
  if (entry.state == EffectState::kUndone) return "undone";
  return entry.state == EffectState::kDone ? "done" : "may have acted";
}

// Without `all`, only those that the task's current turns do not show as they are.
std::string effects_note(const StepLog& log, const StepSpan& span, bool all) {
  constexpr std::size_t kShownBytes = 300;
  std::string lines;
  for (const auto& [first, entry] : log.ledger().entries()) {
    if (entry.state == EffectState::kNone || log.step(first).began.only_waits() ||
        !is_made_in(log, entry, span) || (!all && !entry.orphaned && entry.state != EffectState::kUndone))
      continue;
    lines += fmt::format("\n- {} {}: {}", entry.tool.text(),
                         abbreviate(to_json(log.arguments_of(log.step(first))), kShownBytes),
                         effect_in_words(entry));
    if (entry.result && entry.state == EffectState::kDone)
      lines += ", with the result " + to_json(Json(abbreviate(entry.result->content, kShownBytes)));
  }
  return lines;
}

class HistoryWriter {
 public:
  HistoryWriter(SessionHistory& history, const StepLog& log, const StepSpan& span)
      : history_(history), log_(log), span_(span) {}

  void add_finished() {
    say(prompt_with_attachments(log_));
    for (StepPath turn = StepPath().turn(1); const Step* step = answer_at(log_, turn); turn = turn.next()) {
      take_compactions(turn);
      const std::vector<ToldMessage>& told = step->began.as<ModelStep>()->told;
      for (const ToldMessage& message : told) say(message.for_model());
      if (!turn.is_first_turn() && told.empty() && history_.turns.back().results.empty())
        say("(That answer was not taken as it was.)");
      Turn& added = history_.turns.emplace_back(Turn{step->end.answer});
      for (std::uint32_t call = 1; call <= added.answer->calls.size(); ++call) {
        const auto result = recorded_result(log_, turn.call(call));
        added.results.push_back(result ? result
                                       : told_error("no_result", "This call has no recorded result."));
      }
    }
    if (const std::string effects = effects_note(log_, span_, false); !effects.empty())
      say("[An earlier try at the turn above made these calls too. Do not make again those that stand.]" +
          effects);
  }

  void add_unfinished() {
    const std::string effects = effects_note(log_, span_, true);
    const bool has_prompt = !span_.until && std::ranges::any_of(log_.steps(), [&](const Step& step) {
      return step.end.answer && span_.has(step.number) &&
             log_.inputs_for(step)->prompt.text() == log_.inputs()->prompt.text();
    });
    if (!has_prompt && effects.empty()) return;
    say(has_prompt ? prompt_with_attachments(log_) : "(This message is no longer known.)");
    history_.turns.push_back({std::make_shared<const Answer>(
        Answer{effects.empty()
                   ? "[This turn did not finish. It made no call with an effect.]"
                   : "[This turn did not finish. It made these calls. Do not make again those that stand.]" +
                         effects})});
  }

 private:
  void say(const MessageContent& content) {
    (history_.turns.empty() ? history_.opening : history_.turns.back().follow_up).append(content);
  }

  void take_compactions(const StepPath& turn) {
    for (std::uint32_t number = 1;
         const Step* step = log_.current(turn.compaction(number), StepKind::kCompaction); ++number) {
      if (step->began.kind() != StepKind::kCompaction || !step->replays() ||
          std::ranges::count(step->began.fingerprint, part_for_history(history_.digest)) == 0)
        return;
      Compaction compaction = decode_compaction(step->end.result->content.text());
      if (compaction.summarized_turns > (history_.compaction ? history_.compaction->summarized_turns : 0)) {
        const Step* summary = answer_at(log_, turn.compaction(++number));
        if (summary == nullptr) return;
        history_.summary = summary->end.answer->text;
      }
      history_.compaction = std::move(compaction);
    }
  }

  SessionHistory& history_;
  const StepLog& log_;
  const StepSpan& span_;
};

}  // namespace

void SessionHistory::add(const CallOrigin& task, const StepLog& log, const StepSpan& span,
                         bool has_succeeded) {
  const std::size_t before = turns.size();
  const bool is_whole = has_succeeded && answer_at(log, StepPath().turn(1)) != nullptr;
  HistoryWriter writer(*this, log, span);
  is_whole ? writer.add_finished() : writer.add_unfinished();
  if (turns.size() == before) return;
  for (const auto& [first, entry] : log.ledger().entries()) {
    const Step& step = log.step(first);
    if (!entry.may_stand() || step.began.only_waits() || !is_made_in(log, entry, span)) continue;
    // Its task has ended, so nothing of it is in flight.
    const bool is_in_doubt = entry.state == EffectState::kInFlight || entry.state == EffectState::kUnknown ||
                             entry.is_being_undone;
    KeyedCall call{task, is_in_doubt ? EffectState::kUnknown : entry.state, entry.arguments,
                   log.arguments_of(step), entry.result};
    call.origin.step = first;
    call.sent_at = log.last_send(entry).began_at;
    const std::size_t turn =
        std::min<std::size_t>(before + log.step(entry.holder).began.path.numbers().front(), turns.size());
    effects_by_arguments.emplace(entry.arguments, effects.size());
    if (is_in_doubt) effects_in_doubt.push_back(effects.size());
    effects.push_back(
        {{entry.latest_tool, entry.arguments, entry.endpoint, entry.key}, std::move(call), turn});
  }
  digest = to_hex(sha256({digest,
                          fmt::format("{}/{}/{}/{}/", task.run_id, task.task,
                                      span.until.value_or(log.steps().size()), is_whole),
                          effects_note(log, span, !is_whole)}))
               .substr(0, 32);
}

const SessionEffect* SessionHistory::precedent_of(const Dag& dag, const CallIdentity& call) const {
  const auto is_of_tool = [&](const CallIdentity& earlier) {
    return earlier.tool == call.tool ||
           (earlier.endpoint == call.endpoint && !is_still_defined(dag, earlier.tool));
  };
  const auto [first, end] = effects_by_arguments.equal_range(call.arguments);
  for (const auto& equal : std::ranges::subrange(first, end) | std::views::reverse) {
    if (is_of_tool(effects[equal.second].identity)) return &effects[equal.second];
  }
  for (const std::size_t index : std::views::reverse(effects_in_doubt)) {
    const CallIdentity& earlier = effects[index].identity;
    if (is_of_tool(earlier) && !keys_differ(earlier.key, call.key)) return &effects[index];
  }
  return nullptr;
}

bool is_made_in(const StepLog& log, const LedgerEntry& entry, const StepSpan& span) {
  return span.has(log.step(entry.holder).entry()) || span.has(log.last_send(entry).number);
}

FingerprintPart part_for_history(const std::string& digest) { return {"session's history", digest}; }

MessageContent prompt_with_attachments(const StepLog& log) {
  MessageContent prompt = log.inputs()->prompt;
  for (StepPath path = StepPath::of_attachment(1);
       const Step* step = log.current(path, StepKind::kAttachment); path = path.next()) {
    if (!step->replays()) continue;
    const MessageContent& content = step->end.result->content;
    prompt.append(
        {fmt::format("[Attachment {}: {}]{}{}", path.position(), step->began.name,
                     content.text().empty() ? "" : "\n", content.empty() ? " It is empty." : content.text()),
         content.files()});
  }
  return prompt;
}

const Template* session_template_of(const Task& task) {
  const auto* work = std::get_if<AgentWork>(&task.def->work);
  return work != nullptr && work->session ? &*work->session : nullptr;
}

Result<std::string> session_key_of(const Run& run, const Task& task) {
  Result<std::string> key = render_key(*session_template_of(task), TaskScope::of_inputs(run, task));
  if (!key) return in_key("session", key.error());
  return key;
}

}  // namespace perdure
