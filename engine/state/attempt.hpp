#pragma once

#include <map>
#include <memory>
#include <optional>

#include "engine/calls/tool_call.hpp"
#include "engine/state/answer_effects.hpp"
#include "engine/state/step_log.hpp"

namespace perdure {

class Decision;
struct ExternalRequest;
struct Task;

// A client of the step protocol: it does one task's work by beginning and finishing steps, and then gives
// the attempt its output or a failure.
class Worker {
 public:
  virtual ~Worker() = default;
  virtual void start(Decision& decision, Task& task) = 0;
  virtual void on_reply(Decision& decision, Task& task, StepNumber step,
                        std::variant<ModelReply, ToolReply> reply) = 0;
  // A person has answered, or a key has come free, so steps that were told to wait may be begun again.
  virtual void on_woken(Decision& /*decision*/, Task& /*task*/) {}
  // From the process that the worker started with `ToolCall::hosting`, while that runs.
  virtual void on_request(Decision& /*decision*/, Task& /*task*/, ExternalRequest& /*request*/) {}
};

// What a running task has under way. The attempt ends when it has no call and waits for no key.
struct Attempt {
  std::unique_ptr<Worker> worker;
  std::map<StepNumber, StepKind> calls;  // Handed to the runtime and not yet answered.
  std::optional<Json> output;
  std::optional<Failure> failure;
  AnswerEffects effects;
  Usage replayed;
  bool has_sessions = false;   // With MCP servers. To end them is its last call, which is no step.
  bool waits_for_key = false;  // A call of it waits for another with the same key to end.
  bool awaits_lookup = false;  // Calls of it wait for their keys to be read. That keeps even a stopping one.
  bool timed_out = false;
  bool suspending = false;    // The engine is stopping; the attempt goes on later.
  bool stopping = false;      // For any reason. Nothing new starts.
  bool ending_calls = false;  // Its calls have been given their grace period.
};

}  // namespace perdure
