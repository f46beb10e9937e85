#pragma once

#include <deque>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "engine/state/ledger.hpp"

namespace perdure {

// Their value, or their text if the model did not write JSON.
Json arguments_of(const RequestedCall& call);

// One task's journal of steps, as its records built it.
class StepLog {
 public:
  // A path, and whether it is the approval there that is meant.
  using Slot = std::pair<StepPath, bool>;

  StepLog() = default;
  StepLog(const StepLog&) = delete;
  StepLog& operator=(const StepLog&) = delete;
  ~StepLog() = default;

  void apply(const StepRecord& record, Timestamp time);

  const std::deque<Step>& steps() const { return steps_; }
  const Step& step(StepNumber number) const;
  // The latest step at the path that is not superseded, or null. An approval shares its call's path.
  const Step* current(const StepPath& path, StepKind kind) const;
  // The first model step of a conversation that was cleared and has not begun again, or null.
  const Step* cleared_opening(const StepPath& path) const;
  const std::map<Slot, StepNumber>& current_steps() const { return current_; }
  // The entry's latest step that is no reuse.
  const Step& last_send(const LedgerEntry& entry) const;
  // Whether the step would count as one more of an agent's tool calls: it is no resend, reuse or second try.
  bool is_new_tool_call(const StepBegan& step) const;
  // What a tool, agent or approval step was about: the call's arguments, or a plain task's target.
  Json arguments_of(const Step& call) const;

  const InputsRendered* inputs() const { return inputs_.empty() ? nullptr : &inputs_.back().second; }
  // Those that held when the step began, or null.
  const InputsRendered* inputs_for(const Step& step) const;
  const std::vector<StepsSuperseded>& supersessions() const { return supersessions_; }
  const Ledger& ledger() const { return ledger_; }
  const Usage& usage() const { return usage_; }
  // How many steps have come to a result.
  std::uint32_t progress() const { return progress_; }
  Timestamp last_activity() const { return last_activity_; }

 private:
  static Slot slot_of(const StepPath& path, StepKind kind) { return {path, kind == StepKind::kApproval}; }
  void take(const InputsRendered& record, Timestamp time);
  void take(const StepBegan& record, Timestamp time);
  void take(const StepFinished& record, Timestamp time);
  void take(const StepsSuperseded& record, Timestamp time);
  void take(const RepeatPermits& record, Timestamp time);
  void take(const EffectMarked& record, Timestamp time);
  Step& edit(StepNumber number);
  void reopen_callers(const StepPath& path);

  std::deque<Step> steps_;
  std::map<Slot, StepNumber> current_;
  std::map<StepPath, StepNumber> cleared_openings_;
  std::vector<std::pair<StepNumber, InputsRendered>> inputs_;  // Each with the first step that it is for.
  std::vector<StepsSuperseded> supersessions_;
  Ledger ledger_;
  Usage usage_;
  std::uint32_t progress_ = 0;
  Timestamp last_activity_;
};

}  // namespace perdure
