#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/calls/model_call.hpp"
#include "engine/records/stream.hpp"

namespace perdure {

// What people see: from 1, in the order that a task's steps began. Never reused.
using StepNumber = std::uint32_t;
inline constexpr StepNumber kNoStep = 0;

// What identifies a step: turn, call, inner turn, inner call and so on, each from 1. Input guardrails stand
// in turn 0, and output guardrails after the calls of the last answer. The discovery of server N is 0.0.N.
// engine/workers/external_paths.hpp has the paths under a task's own process.
using StepPath = std::vector<std::uint32_t>;
std::string format_path(const StepPath& path);
// Whether the step at `path` can only have begun because of what came of the one at `cause`.
bool follows_from(const StepPath& path, const StepPath& cause);
bool is_within(const StepPath& path, const StepPath& outer);

enum class StepKind : std::uint8_t { kModel, kTool, kAgent, kApproval, kGuardrail, kDiscovery };
constexpr auto names_of(StepKind) {
  return names("model", "tool", "agent", "approval", "guardrail", "discovery");
}

enum class StepOutcome : std::uint8_t {
  kOpen,       // Begun and not finished.
  kSucceeded,  // Replays.
  kErrored,    // An error result that the model is told. Replays as history.
  kFailed,     // No result; it may run again.
  kNotSent,    // It never left, or a person said that it did not run.
  kUnknown,    // It may have acted.
};
constexpr auto names_of(StepOutcome) {
  return names("open", "succeeded", "errored", "failed", "not_sent", "unknown");
}

// A failure that a tool reported itself, with no proof that it did not act.
enum class OwnFailure : std::uint8_t {
  kObjected,  // It said what is wrong, so other arguments make another call.
  kErrored,   // It broke off, and nobody knows how far it had got.
};
constexpr auto names_of(OwnFailure) { return names("objected", "errored"); }

// A digest of one named part of a request, so that a difference can be named.
struct FingerprintPart {
  std::string name;
  std::string digest;
  bool operator==(const FingerprintPart&) const = default;
};
using Fingerprint = std::vector<FingerprintPart>;

// A ledger entry of some task of some run of the same DAG.
struct CallOrigin {
  std::string run_id;
  TaskNumber task = 0;
  std::string task_id;
  StepNumber step = kNoStep;
  bool operator==(const CallOrigin&) const = default;
};

// The record of a step's intent. Its number is its place among the task's StepBegan records.
struct StepBegan {
  StepPath path;
  StepKind kind = StepKind::kModel;
  std::string agent;  // Who asks; empty for the work of a plain task.
  std::string name;   // The model, tool, guardrail or MCP server.
  Fingerprint fingerprint;
  unsigned attempt = 0;
  ToolEffect effect = ToolEffect::kRead;
  std::string endpoint;  // A digest of the command or URL, unless it is a read; or of a fallback model.
  StepNumber continues = kNoStep;  // The ledger entry that this step resends or reuses.
  bool reused = false;             // It takes that entry's result, and is finished at once.
  std::optional<Json> arguments;   // If they are a person's, and not those in the answer.
  std::string key;                 // The tool's rendered `key`.
  // The earlier call with that key: whose result this one reuses, or which an approval was shown.
  std::optional<CallOrigin> origin;
  std::optional<GuardStage> stage;  // Of a guardrail, and of its approval.
  std::string server;   // The MCP server whose tool it is. Then `name` is the server's name for it.
  bool hosted = false;  // The task's own process asked for it.
  // What that process gave: a call's arguments if its answer does not hold them, or a conversation's prompt.
  std::optional<Json> given;
  std::optional<Json> parameters;  // Of such a call's approval: the schema that an edit must fit.
  bool withheld = false;           // It does not run, because of an earlier call of its answer.

  // What ledgers and keys know the tool as.
  std::string tool_id() const { return server.empty() ? name : server + "/" + name; }
  // Whether it stands for a call in a model's answer, and not for one that a task or a program makes itself.
  bool is_models_call() const {
    return (kind == StepKind::kTool || kind == StepKind::kAgent) && path.size() % 2 == 0 &&
           !(hosted && path.size() == 2);
  }
};

// The record of what came of a step. A person's word on an unknown outcome is a second one.
struct StepFinished {
  StepNumber step = kNoStep;
  StepOutcome outcome = StepOutcome::kFailed;
  std::shared_ptr<const Answer> answer;
  std::shared_ptr<const ToolResult> result;
  std::optional<Failure> failure;
  Usage usage;
  std::string destination;                // What an approval with edited arguments covers.
  std::optional<OwnFailure> own_failure;  // If it errored or failed, and may have acted all the same.
};

enum class SupersedeCause : std::uint8_t { kDiverged, kWithdrawn, kCleared, kInvalid, kBlocked, kUnasked };
constexpr auto names_of(SupersedeCause) {
  return names("diverged", "withdrawn", "cleared", "invalid", "blocked", "unasked");
}

// The record that withdraws steps. The first one listed is the cause of the others.
struct StepsSuperseded {
  std::vector<StepNumber> steps;
  SupersedeCause cause = SupersedeCause::kCleared;
  std::vector<std::string> parts;  // Of the request, that differed.
  unsigned attempt = 0;            // The task's latest when this happened.
};

// The record that lets settled calls run again.
struct EffectsRetired {
  std::vector<StepNumber> entries;
  bool lapsed = false;  // It takes that leave back.
};

struct Step {
  StepNumber number = kNoStep;
  StepBegan began;
  StepFinished end{.outcome = StepOutcome::kOpen};
  StepNumber asked_by = kNoStep;  // The answer that holds this call's arguments.
  Timestamp began_at;
  Timestamp finished_at;
  bool superseded = false;

  bool replays() const {
    return !superseded && (end.outcome == StepOutcome::kSucceeded || end.outcome == StepOutcome::kErrored);
  }
  // The ledger entry that it belongs to, if it is not a read.
  StepNumber entry() const { return began.continues != kNoStep ? began.continues : number; }
};

}  // namespace perdure
