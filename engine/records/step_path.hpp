#pragma once

// A task that starts again must find what it did before. A step's number will not do for that, since calls
// that run together begin in any order. So each step has a path, which depends only on its position in the
// conversation: turn, call, the turn of the inner agent that was called, its call, and so on, each from 1.
//
//   1        The model's first answer, or the one call of a `command`, `shell` or `http` task
//   1.2      The second call of that answer. Output guardrails come after an answer's last call
//   1.2.3    The third answer of the inner agent that this call started
//   0.1      The first input guardrail: those stand in turn 0
//   0.0.1    The discovery of the first MCP server's tools
//   0.0.0.1.2  The second attachment
//   7.0.1    The first compaction between turns 7 and 8. Its summary, or the next compaction, is 7.0.2
//   0.0.0.0.1  The same before turn 1
//
// A task's own process is step 1, and its steps are below that. Each piece of work that it starts by itself
// is a *branch*, 1.N: a call stands there, or a conversation has its turns at 1.N.1, 1.N.2 and so on.

#include <compare>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace perdure {

class StepPath {
 public:
  // The task itself, which has no step. It is the caller of the outermost conversation.
  StepPath() = default;
  explicit StepPath(std::vector<std::uint32_t> numbers) : numbers_(std::move(numbers)) {}
  static StepPath of_plain_task() { return StepPath().turn(1); }
  static StepPath of_discovery(std::uint32_t server) { return StepPath().input_turn().call(0).turn(server); }
  static StepPath of_attachment(std::uint32_t number) { return of_discovery(0).call(1).turn(number); }
  static StepPath of_branch(std::uint32_t branch) { return of_plain_task().call(branch); }

  // Of the conversation that this call or task starts.
  StepPath turn(std::uint32_t number) const;
  StepPath input_turn() const { return turn(0); }
  // Of this turn's answer.
  StepPath call(std::uint32_t number) const;
  // Of the compactions and summaries before this turn. They do not follow from it, so they outlive its
  // answer.
  StepPath compaction(std::uint32_t number) const;
  // The turn or call after this one, and before it.
  StepPath next() const;
  StepPath previous() const;
  // The turn whose answer holds this call.
  StepPath answer() const;
  // The call, or the task, that started the conversation which this turn or call is part of.
  StepPath caller() const;
  // The call of the outermost conversation that this one is, or is within.
  StepPath outermost_call() const;

  bool is_task() const { return numbers_.empty(); }
  bool is_call() const { return !is_task() && numbers_.size() % 2 == 0; }
  bool is_first_turn() const { return !is_task() && !is_call() && position() == 1; }
  // Which turn of its conversation it is, or which call of its answer.
  std::uint32_t position() const { return numbers_.back(); }
  // How many calls it is within.
  std::size_t nesting() const { return is_task() ? 0 : (numbers_.size() - 1) / 2; }
  bool is_within(const StepPath& outer) const;
  // Whether this step can only have begun because of what came of the one at `cause`, or is that one.
  bool follows_from(const StepPath& cause) const;

  // These four are for the steps of a task's own process.
  std::uint32_t branch() const { return numbers_.at(1); }
  bool is_branch() const { return numbers_.size() == 2; }
  bool opens_branch() const { return is_branch() || (is_first_turn() && nesting() == 1); }
  // Whether a model's answer led to it. Otherwise it is a branch, or a turn of a branch's own conversation.
  bool comes_from_answer() const { return numbers_.size() > 3; }

  // "1.2.3".
  std::string text() const;
  // As records hold it.
  const std::vector<std::uint32_t>& numbers() const { return numbers_; }
  // A path sorts just before those within it.
  std::strong_ordering operator<=>(const StepPath&) const = default;

 private:
  StepPath with(std::uint32_t last) const;
  StepPath first(std::size_t count) const;

  std::vector<std::uint32_t> numbers_;
};

}  // namespace perdure
