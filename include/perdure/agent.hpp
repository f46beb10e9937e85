#pragma once

// An agent, as plain values. All JSON is text. Callables run one after another on the thread that called
// run() or resume(), except for the predicate of Approval::when.

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "perdure/decision.hpp"
#include "perdure/item.hpp"
#include "perdure/result.hpp"

namespace perdure::v1 {

// Holds any callable. Its copies share that one, and so can be told from another that looks the same.
template <class Return, class Argument>
class Callable {
 public:
  Callable() = default;
  template <class Function>
    requires(!std::is_same_v<Function, Callable> && std::is_invocable_r_v<Return, Function&, const Argument&>)
  Callable(Function function) : held_(std::make_shared<Held>(std::move(function))) {}

  explicit operator bool() const { return held_ && *held_; }
  Return operator()(const Argument& argument) const { return (*held_)(argument); }
  bool operator==(const Callable&) const = default;

 private:
  using Held = std::function<Return(const Argument&)>;
  std::shared_ptr<Held> held_;
};

// Whether a call that may have been cut off can be made again: freely, with the same key, or not at all.
enum class Effect { kRead, kIdempotent, kOnce };

// Whether a model needs approval for a call that equals an earlier one of the run.
enum class Repeat { kAsk, kAllow };

struct ToolCall {
  std::string arguments;        // They fit the tool's schema.
  std::string idempotency_key;  // The same whenever this call is made again. Empty for a read.
  std::string run_id;
};

// What the model is told. An error says that the call had no effect, so the model may try again. To throw
// says that the outcome is unknown.
struct ToolOutput {
  ToolOutput(std::string content) : text(std::move(content)) {}
  ToolOutput(const char* content) : text(content) {}
  static ToolOutput error(std::string message) {
    ToolOutput output(std::move(message));
    output.is_error = true;
    return output;
  }

  std::string text;
  bool is_error = false;
};

struct Approval {
  enum class Kind { kNever, kAlways, kWhen, kCallback };
  using Predicate = Callable<bool, std::string>;
  using Callback = Callable<std::optional<Decision>, Pending>;

  Kind kind = Kind::kNever;
  std::string reason{};
  Predicate predicate{};
  Callback callback{};

  static Approval never() { return {}; }
  static Approval always(std::string why = "always") { return {Kind::kAlways, std::move(why)}; }
  // The predicate gets the arguments. It runs on the store's thread, perhaps several times for one call, so
  // it must be quick and pure. If it throws, a person is asked.
  static Approval when(Predicate test, std::string why = "its condition holds") {
    return {Kind::kWhen, std::move(why), std::move(test)};
  }
  // The callback decides each call on the spot. If it returns nothing or throws, the run pauses.
  static Approval ask(Callback decide) { return {Kind::kCallback, "always", {}, std::move(decide)}; }

  bool operator==(const Approval&) const = default;
};

// What a check or an undo gets.
struct PastCall {
  std::string arguments;
  // For a check, the key of the call or undo that it looks for. For an undo, its own.
  std::string idempotency_key;
  std::string run_id;
  // For an undo and its check: what the call returned, unless a person said that it ran and gave no output.
  std::optional<std::string> result;
  std::string undone_key;  // For those two: the idempotency key of that call.
  std::string json;        // {"args": ..., "call": ..., "result": ...}, as a DAG's command gets it.
};

// What a check has found. To throw is to be unable to tell.
struct Finding {
  enum class Kind { kUnclear, kRan, kNotRan };

  Kind kind = Kind::kUnclear;
  std::string text{};

  // With what the tool's function would have returned.
  static Finding ran(std::string result = {}) { return {Kind::kRan, std::move(result)}; }
  static Finding not_ran() { return {Kind::kNotRan}; }
  static Finding unclear(std::string why) { return {Kind::kUnclear, std::move(why)}; }
};

// Takes a call back. It is a call with the effect kOnce itself.
struct Undo {
  Callable<ToolOutput, PastCall> function{};
  Callable<Finding, PastCall> check{};
  bool needs_approval = false;
  bool is_kept = false;

  // The effect may stand, and nobody is asked about it.
  static Undo keep() { return {.is_kept = true}; }

  bool operator==(const Undo&) const = default;
};

struct Tool {
  std::string name{};
  std::string description{};
  std::string parameters{};  // The JSON Schema of an object. Empty for a tool that takes nothing.
  Effect effect = Effect::kOnce;
  Approval approval{};
  Callable<ToolOutput, ToolCall> function{};
  Repeat repeat = Repeat::kAsk;
  bool parallel = false;  // Its calls run whatever comes of the earlier effects of their answer.
  Callable<Finding, PastCall> check{};  // Finds out whether a call with an unknown outcome ran.
  Undo undo{};
  // How long a call or its undo can still act after it was cut off. Only then does Finding::not_ran count.
  std::chrono::milliseconds lands_within = std::chrono::minutes(5);

  bool operator==(const Tool&) const = default;
};

struct Verdict {
  enum class Kind { kPass, kBlock, kRequireApproval };

  Kind kind = Kind::kPass;
  std::string reason{};

  static Verdict pass() { return {}; }
  static Verdict block(std::string why) { return {Kind::kBlock, std::move(why)}; }
  static Verdict require_approval(std::string why) { return {Kind::kRequireApproval, std::move(why)}; }
};

struct Guardrail {
  std::string name{};
  Stage stage = Stage::kInput;
  // Gets the user's latest message, or the agent's output. If it throws, a person is asked.
  Callable<Verdict, std::string> function{};

  bool operator==(const Guardrail&) const = default;
};

struct ModelRequest {
  struct Offer {
    std::string name;
    std::string description;
    std::string parameters;
  };

  std::string instructions;
  std::vector<Item> items;  // Without approvals.
  std::vector<Offer> tools;
  std::string settings;
};

// With no calls it is final.
struct ModelAnswer {
  struct Call {
    std::string name{};
    std::string arguments{};
    std::string id{};  // One is made up if this is empty or taken.
  };

  std::string text{};
  std::vector<Call> calls{};
  std::uint64_t input_tokens = 0;
  std::uint64_t output_tokens = 0;
};

// For a million tokens. The last two have the defaults of a DAG file.
struct Price {
  double input = 0;
  double output = 0;
  std::optional<double> cached_input{};
  std::optional<double> cache_write{};

  bool operator==(const Price&) const = default;
};

// An HTTP endpoint, named by `api`, or a `function`. The other members are those of a model in a DAG file.
struct Model {
  std::string api{};  // Such as "openai-chat".
  std::string name{};
  std::string base_url{};
  std::string api_key_env{};  // The name of a variable, never the key.
  std::string settings{};     // A JSON object.
  std::optional<Price> price{};
  Callable<Result<ModelAnswer>, ModelRequest> function{};

  bool operator==(const Model&) const = default;
};

struct Limits {
  std::uint64_t turns = 50;
  std::optional<std::uint64_t> tool_calls{};
  std::optional<std::uint64_t> tokens{};
  std::optional<double> cost{};

  bool operator==(const Limits&) const = default;
};

enum class OnFailure { kKeep, kUndo };

// Within a run a name means one tool or agent. Several agents may hold copies of it.
struct Agent {
  std::string name{};
  std::string description{};  // For the agents that use it as a tool.
  std::string instructions{};
  Model model{};
  std::vector<Tool> tools{};
  std::vector<Agent> agents{};  // Offered to the model as tools that take {"input": "..."}.
  std::vector<Guardrail> guardrails{};
  Limits limits{};          // They cover the whole run, so only the outermost agent has them.
  std::string stop_when{};  // A condition on `turns`, `called` and `rejected`, as in a DAG file.
  OnFailure on_failure =
      OnFailure::kKeep;  // Only of the outermost agent: what becomes of a failed run's effects.
  std::optional<unsigned> context_tokens{};  // The model's window, as `context: {max_tokens}` in a DAG file.
};

}  // namespace perdure::v1
