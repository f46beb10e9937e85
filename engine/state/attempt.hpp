#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "engine/calls/tool_call.hpp"
#include "engine/state/answer_effects.hpp"
#include "engine/state/step_log.hpp"

namespace perdure {

class Decision;
class Recording;
struct ExternalRequest;
struct SessionHistory;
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

enum class AttemptPhase : std::uint8_t {
  kWorking,
  kStopping,     // Nothing new starts, and the calls that are under way may take their time.
  kEndingCalls,  // They have been given their grace period.
};

// Why an attempt stops. Of several causes, the one furthest down counts.
enum class AttemptStop : std::uint8_t {
  kNone,
  kProcessEnded,  // The process that took its steps has exited.
  kInterrupt,
  kFailure,
  kSuspension,  // The engine, the run or a command stops it. It may go on later.
  kTimeout,
};

// What calls of an attempt wait for because of their keys. Of both, the lookup counts.
enum class KeyWait : std::uint8_t {
  kNone,
  kOtherCall,  // One with the same key is under way. A stop gives this wait up.
  kLookup,     // The key is being read from the store. This keeps even a stopping attempt.
};

// What a running task has under way. The attempt ends when it has no call and waits for no key.
struct Attempt {
  std::unique_ptr<Worker> worker;
  std::map<StepNumber, StepKind> calls;  // Handed to the runtime and not yet answered.
  std::optional<Json> output;
  std::optional<Failure> failure;
  std::optional<std::string> skip_reason;  // In place of either, in a fork whose source was skipped here.
  std::shared_ptr<Recording> recording;    // In a fork.
  std::shared_ptr<const SessionHistory> session;
  AnswerEffects effects;
  Usage replayed;
  std::optional<Timestamp> next_check;  // When a check that could not tell is to be tried again.
  std::set<std::string> mcp_servers;    // To end its sessions with them is its last call, which is no step.
  AttemptPhase phase = AttemptPhase::kWorking;
  AttemptStop stop_cause = AttemptStop::kNone;
  KeyWait key_wait = KeyWait::kNone;

  bool is_stopping() const { return phase != AttemptPhase::kWorking; }
  void stop(AttemptStop cause) {
    phase = std::max(phase, AttemptPhase::kStopping);
    stop_cause = std::max(stop_cause, cause);
  }
  void wait_for_key(KeyWait wait) { key_wait = std::max(key_wait, wait); }
};

}  // namespace perdure
