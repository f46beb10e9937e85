#include "scheduler/library/run_items.hpp"

#include <map>

#include "engine/replay/approval.hpp"
#include "engine/state/task_scope.hpp"
#include "engine/workers/conversation.hpp"
#include "engine/workers/planned_call.hpp"
#include "engine/workers/transcript.hpp"
#include "scheduler/library/agent_document.hpp"

namespace perdure {
namespace {

class ItemLister {
 public:
  explicit ItemLister(const RunHistory& history)
      : run_(*history.run), task_(history.task()), log_(*task_.steps), items_(input_of(task_.dag().source)) {
    for (const Interrupt& interrupt : run_.interrupts) {
      if (interrupt.task == task_.number) questions_[interrupt.request.step] = &interrupt;
    }
  }

  void add(const Step& step) {
    const StepBegan& began = step.began;
    if (began.kind() == StepKind::kApproval) add_approval(step);
    if (!step.replays() || began.stage() || began.path.nesting() > 0) return;
    if (began.kind() == StepKind::kModel) {
      append_answer(items_, *step.end.answer);
      unanswered_ = step.end.answer->calls.size();
    } else if (began.kind() != StepKind::kApproval || step.end.outcome == StepOutcome::kErrored) {
      const std::shared_ptr<const ToolResult> result = result_told(began.path);
      if (!result) return;
      append_result(items_, *outer_call(log_, began.path), *result);
      --unanswered_;
    }
  }

  // Whether a call of the latest answer has no result.
  bool has_gap() const { return unanswered_ > 0; }

  Items take() { return std::move(items_); }

 private:
  void add_approval(const Step& step) {
    const Interrupt& interrupt = *questions_.at(step.number);
    v1::Item item{.kind = v1::Item::Kind::kApproval,
                  .text = interrupt.closing->note,
                  .name = step.began.name,
                  .approved = step.end.outcome == StepOutcome::kSucceeded,
                  .by = interrupt.closing->by.empty() ? interrupt.closed_by : interrupt.closing->by};
    if (interrupt.closing->arguments) item.arguments = to_json(*interrupt.closing->arguments);
    if (const RequestedCall* call = outer_call(log_, step.began.path)) item.call_id = call->id;
    items_.push_back(std::move(item));
  }

  std::shared_ptr<const ToolResult> result_told(const StepPath& path) const {
    const CallEnd end = end_at(path);
    const auto edit = is_approved(log_, path) ? log_.current(path, StepKind::kApproval)->end.result : nullptr;
    return edit && end.result ? edited_result(*edit, *end.result) : end.result;
  }

  // It has no result if the call, or one within it, was undone and has not been made again.
  CallEnd end_at(const StepPath& path) const {
    if (const Step* rejection = rejection_of(log_, path)) return {rejection->end.result, true};
    const Step* call = log_.current(path, StepKind::kTool);
    if (call == nullptr) return {};
    return call->began.kind() == StepKind::kAgent ? ending_of(*call) : CallEnd{call->end.result};
  }

  // An inner agent's result is not stored a second time, so its conversation is followed to its end.
  CallEnd ending_of(const Step& call) const {
    const AgentDef& agent = task_.dag().agents.at(call.began.name);
    const Toolbox tools(task_, agent);
    Conversation inner(tools, *open_transcript(run_, task_, tools, agent.model, {}), call.began.path);
    for (; !inner.ending; inner.path = inner.path.next()) {
      const Step* asked = log_.current(inner.path, StepKind::kModel);
      if (asked == nullptr || !asked->end.answer) return {};
      inner.turn.answer = asked->end.answer;
      const Answer& answer = *inner.turn.answer;
      if (answer.calls.empty()) {
        inner.take_final_answer();
        continue;
      }
      inner.call_ends.clear();
      for (std::uint32_t position = 1; position <= answer.calls.size(); ++position) {
        if (!inner.call_ends.emplace_back(end_at(inner.path.call(position))).result) return {};
      }
      PERDURE_CHECK(inner.apply_stop_rule(TaskScope::of_inputs(run_, task_)));
    }
    return inner.ending->end;
  }

  const Run& run_;
  const Task& task_;
  const StepLog& log_;
  Items items_;
  std::size_t unanswered_ = 0;
  std::map<StepNumber, const Interrupt*> questions_;
};

}  // namespace

const RequestedCall* outer_call(const StepLog& log, const StepPath& path) {
  const StepPath call = path.outermost_call();
  const Step* asked = log.current(call.answer(), StepKind::kModel);
  const Answer* answer = asked != nullptr ? asked->end.answer.get() : nullptr;
  return answer != nullptr && call.position() <= answer->calls.size() ? &answer->calls[call.position() - 1]
                                                                      : nullptr;
}

Items items_of(const RunHistory& history) {
  ItemLister lister(history);
  const StepLog& log = *history.task().steps;
  // An undone call leaves a gap, while the later answers stay. A retry fills it, out of the records' order.
  const bool was_undone = history.run->undo_task != nullptr;
  std::map<std::uint32_t, std::vector<const Step*>> turns;
  for (const StepNumber number : history.results) {
    const Step& step = log.step(number);
    turns[was_undone ? step.began.path.numbers().front() : 0].push_back(&step);
  }
  for (const auto& [turn, steps] : turns) {
    if (lister.has_gap()) break;
    for (const Step* step : steps) lister.add(*step);
  }
  return lister.take();
}

}  // namespace perdure
