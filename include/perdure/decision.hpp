#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace perdure::v1 {

enum class Stage { kInput, kOutput };

// A question that holds a run until it is decided.
struct Pending {
  enum class Kind { kApproval, kGuardrail, kOutcomeUnknown, kChoice };

  Kind kind = Kind::kApproval;
  std::string id;  // The one that `perdure approve` takes.
  std::string agent;
  std::string name;            // The tool or the guardrail.
  std::optional<Stage> stage;  // Of a guardrail.
  std::string reason;
  std::string arguments;  // JSON: the call's, or a guardrail's text as {"input": ...} or {"output": ...}.
  std::string call_id;  // Of the item that it holds up: the outermost agent's call. Empty for its guardrails.
  // It is not about a call of the tool, but about its undo. `agent`, `name` and `arguments` are the call's.
  bool is_of_undo = false;
  std::vector<std::string> choices{};  // Of kChoice, which an undo asks. `reason` says what they mean.
};

// An approval or a guardrail is approved or rejected. A call whose outcome is unknown ran, or did not.
struct Decision {
  enum class Kind { kReject, kApprove, kRan, kNotRan, kChoose };

  Kind kind = Kind::kReject;
  std::string note{};
  std::optional<std::string> output{};     // What a call that ran returned, if that is known.
  std::optional<std::string> arguments{};  // JSON that an approval puts in place of all the call's arguments.
  std::string id{};                        // May be empty for a run's first question, if it is the only one.
  std::string by{};
  std::string choice{};

  static Decision approve(std::string why = {}) { return {Kind::kApprove, std::move(why)}; }
  static Decision reject(std::string why = {}) { return {Kind::kReject, std::move(why)}; }
  static Decision ran(std::optional<std::string> result = {}) { return {Kind::kRan, {}, std::move(result)}; }
  static Decision not_ran() { return {Kind::kNotRan}; }
  static Decision choose(std::string word) { return {.kind = Kind::kChoose, .choice = std::move(word)}; }

  // The same decision, for the question with this id.
  Decision on(std::string pending_id) const {
    Decision aimed = *this;
    aimed.id = std::move(pending_id);
    return aimed;
  }
};

}  // namespace perdure::v1
