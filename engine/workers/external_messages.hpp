#pragma once

// What the process of a `command` or `shell` task may ask, and what it is told. All its text has been masked.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/calls/delivery.hpp"
#include "engine/records/step.hpp"

namespace perdure {

// A step that the process wants to take.
struct ExternalStep {
  StepKind kind = StepKind::kTool;  // Or kModel, or kAgent.
  std::string name;
  std::string agent;
  // Of a call: the answer that asked for it. Of a model step: the answer before it, or its agent's step.
  StepNumber parent = kNoStep;
  std::uint32_t call = 0;  // Its position among the calls of that answer, from 1.
  Json arguments;          // Of a model step: the prompt that people are shown, or null.
  Fingerprint request;     // Of a model step.
  ToolEffect effect = ToolEffect::kOnce;
  std::optional<std::string> needs_approval;  // Why.
  std::string key;
  std::optional<Json> parameters;  // A schema. Without one, an approval cannot edit the arguments.
  OnError on_error = OnError::kTellModel;
  Repeat repeat = Repeat::kAsk;
  bool parallel = false;
  bool patient = false;  // Other threads may yet ask for the recorded calls.
  std::string context;  // Stands for what else it depends on. It is not recorded, since it may change between
                        // incarnations.
  // Of a step that sleeps, asks, waits for a signal or runs a DAG. It has no parent, and is never told to go.
  // It is `parallel` if the process asked for it before it had heard of any other wait.
  std::optional<WaitTarget> wait;
  StepNumber within = kNoStep;  // Of a wait: the open step whose code asks for it.
  std::shared_ptr<const GivenRemedies> remedies;
};

// A tool's step did not succeed, and the process says what it saw.
struct ExternalError {
  StepNumber step = kNoStep;
  Delivery delivery = Delivery::kErrored;
  std::shared_ptr<const ToolResult> result;  // What replays, if the error is kept.
  std::optional<Failure> failure;
  bool replays = false;  // The process wants it kept, whatever the tool's rules.
};

// Has people asked about those of an answer's calls that need them, and starts none.
struct ExternalAsk {
  std::vector<ExternalStep> calls;
};

// A client's request to its provider, for the gateway.
struct ExternalRelay {
  ModelApi api = ModelApi::kOpenAiChat;
  JsonObject body;
  JsonObject unmasked;               // What is sent in its place, if masking changed it.
  std::vector<NamedPieces> headers;  // Those that the provider should get.
  Json prompt;
  StepNumber within = kNoStep;  // The open model step that it belongs to, which the process will finish.
};

// The client of an earlier request has stopped waiting for its reply.
struct ExternalLeave {
  std::uint64_t request = 0;
};

// Whoever was told to go with an open step has died, and the task's process goes on.
struct ExternalLoss {
  StepNumber step = kNoStep;
};

// Why the process is about to fail, if it does.
struct ExternalFault {
  Failure failure;
  StepNumber answer = kNoStep;  // To be asked for again.
};

// Not from the process: what it asked cannot be taken or answered, so the attempt fails and it is told to
// end.
struct ExternalAbort {
  Failure failure;
};

struct ExternalRequest {
  std::uint64_t id = 0;
  std::variant<ExternalStep, StepFinished, ExternalError, ExternalAsk, ExternalRelay, ExternalLeave,
               ExternalLoss, ExternalFault, ExternalAbort>
      body;
};

enum class ExternalVerdict : std::uint8_t {
  kReplay,   // Go on with `end`.
  kGo,       // Do it, then finish it.
  kWait,     // End the process. With `failure` the attempt fails; otherwise the process is started again.
  kRefused,  // The request is wrong, as `failure` says.
  kLater,    // Ask again, once the process's other threads have had their chance.
};
constexpr auto names_of(ExternalVerdict) { return names("replay", "go", "wait", "refused", "later"); }

struct ExternalReply {
  std::uint64_t request = 0;
  ExternalVerdict verdict = ExternalVerdict::kGo;
  StepFinished end{.outcome = StepOutcome::kOpen};
  bool is_rejection = false;
  std::shared_ptr<const ToolResult> edit;  // The arguments that a person put in place of the call's.
  std::string idempotency_key;
  Duration delay{};  // Before a resend.
  std::optional<Failure> failure;
  std::shared_ptr<const RelayTrouble> trouble;
};

}  // namespace perdure
