#pragma once

// The record of a step's intent, which is on disk before anything leaves. A step's number is its position
// among its task's StepBegan records.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/calls/wait_target.hpp"
#include "engine/content/message.hpp"
#include "engine/dag/definition.hpp"
#include "engine/records/step_path.hpp"
#include "engine/records/stream.hpp"
#include "engine/records/tool_id.hpp"

namespace perdure {

// What people see: from 1, in the order that a task's steps began. Never reused.
using StepNumber = std::uint32_t;
inline constexpr StepNumber kNoStep = 0;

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

// A request for a model's answer.
struct ModelStep {
  std::string fallback;        // The digest of the model that was asked, if that was not the agent's first.
  std::optional<Json> prompt;  // Of the first turn of an external conversation, to show to people.
  bool summarizes = false;     // It asks for the summary of the compaction before it, and is no turn.
  std::vector<ToldMessage> told;  // Those that this request is the first to have.
  std::string history;            // A digest of the session's turns that came before the task's own.
};

// The `check` and `undo` of an external call. The engine runs them, perhaps long after the process has gone,
// so they are commands.
struct GivenRemedies {
  std::vector<std::string> check;
  std::vector<std::string> undo;
  std::vector<std::string> undo_check;
  bool undo_needs_approval = false;
  bool is_kept = false;
  std::string folder;
  std::optional<Duration> timeout;  // How long the call or its undo can still land after it was cut off.
};

// A call of a tool, or the work of a `command`, `shell` or `http` task. Its arguments are those in the
// model's answer, unless it has `edited` or `given` ones.
struct ToolStep {
  std::string server;  // The MCP server whose tool it is. Then the step's name is the server's name for it.
  ToolEffect effect = ToolEffect::kRead;
  std::string endpoint;            // A digest of the command or URL, unless it is a read or external.
  std::string key;                 // The tool's rendered `key`.
  std::optional<Json> edited;      // By the person who approved it.
  std::optional<Json> given;       // By the task's own process, if no answer holds them.
  StepNumber continues = kNoStep;  // The ledger entry that this step resends or reuses.
  bool reused = false;             // It takes an earlier call's result, and is finished at once.
  // The call with the same key whose result it reuses, or the earlier call that it was approved in spite of.
  std::optional<CallOrigin> origin;
  bool withheld = false;           // It does not run, because of an earlier call of its answer.
  std::optional<WaitTarget> wait;  // What gives it its result, if no reply does.
  std::shared_ptr<const GivenRemedies> remedies;
};

// A call of an inner agent. It has no result of its own: the steps within it do.
struct AgentStep {
  std::optional<Json> edited;
  std::optional<Json> given;
};

// A request to a person about the call or guardrail at the same path, whose name and fingerprint it has.
struct ApprovalStep {
  std::string server;
  std::string destination;  // A digest of all that the call would send, and where.
  std::string key;          // Only of an external call.
  // What the person is shown in place of the call's arguments: an earlier edit, or the text that a guardrail
  // held.
  std::optional<Json> shown;
  std::optional<Json> given;
  std::optional<Json> parameters;    // Of an external call: the schema that an edit must fit.
  std::optional<CallOrigin> origin;  // The earlier call that the person is warned of.
  std::optional<GuardStage> stage;   // Of a guardrail's request.
};

// A guardrail's verdict on a text.
struct GuardrailStep {
  GuardStage stage = GuardStage::kInput;
};

// A request for an MCP server's list of tools.
struct DiscoveryStep {};

// One try of a call's `check`. It has the call's path and name, but is never found there and never replays.
struct CheckStep {
  TaskNumber task = 0;
  StepNumber step = kNoStep;
  std::optional<Json> request;
};

// Leaves a part of a conversation out of its requests. It is finished at once, and its result says which.
struct CompactionStep {};

// Reads what goes with the task's prompt.
struct AttachmentStep {
  Json source;  // {"path"}, {"file"} or a request.
};

// These two are in the same order.
using StepDetails = std::variant<ModelStep, ToolStep, AgentStep, ApprovalStep, GuardrailStep, DiscoveryStep,
                                 CheckStep, CompactionStep, AttachmentStep>;
enum class StepKind : std::uint8_t {
  kModel,
  kTool,
  kAgent,
  kApproval,
  kGuardrail,
  kDiscovery,
  kCheck,
  kCompaction,
  kAttachment
};
constexpr auto names_of(StepKind) {
  return names("model", "tool", "agent", "approval", "guardrail", "discovery", "check", "compaction",
               "attachment");
}
StepDetails blank_details(StepKind kind);

enum class StandInKind : std::uint8_t { kCopied, kPretended, kStopped };
constexpr auto names_of(StandInKind) { return names("copied", "pretended", "stopped"); }

// Marks a fork's step that was not carried out. It is finished at once.
struct StandIn {
  StandInKind kind = StandInKind::kCopied;
  // Of a copy: the step that it is of, in the task with the same id, and what that used.
  std::string run_id;
  StepNumber step = kNoStep;
  Usage usage;
};

struct StepBegan {
  StepPath path;
  std::string agent;  // Who asks; empty for the work of a plain task.
  std::string name;   // The model, tool, inner agent, guardrail or MCP server.
  Fingerprint fingerprint;
  unsigned attempt = 0;
  bool external = false;  // The task's own process asked for it.
  StepDetails details;
  std::optional<StandIn> stand_in;

  StepKind kind() const { return static_cast<StepKind>(details.index()); }
  // Its details, or null if it is of another kind.
  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&details);
  }
  template <class Kind>
  Kind* as() {
    return std::get_if<Kind>(&details);
  }

  // Each of these is empty, false or a read for the kinds of step that do not have it.
  ToolEffect effect() const;
  bool acts() const { return effect() != ToolEffect::kRead; }
  StepNumber continues() const;
  bool reused() const;
  bool withheld() const;
  std::string_view server() const;
  std::string_view key() const;
  std::optional<GuardStage> stage() const;
  const WaitTarget* wait() const;
  // It sleeps, asks or waits for a signal, and does nothing else.
  bool only_waits() const { return wait() != nullptr && !wait()->acts(); }
  // Its arguments, if they are not those in a model's answer or in the task's inputs.
  const Json* own_arguments() const;

  ToolId tool_id() const { return {server(), name}; }
  // Whether it stands for a call in a model's answer, and not for one that a task or a program makes itself.
  bool is_models_call() const;
  // The path of the model's answer that holds its arguments, or the text that it judges.
  std::optional<StepPath> source_answer() const;
};

}  // namespace perdure
