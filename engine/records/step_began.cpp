#include "engine/records/step_began.hpp"

namespace perdure {
namespace {

const Json* first_present(const std::optional<Json>& first, const std::optional<Json>& second) {
  if (first) return &*first;
  return second ? &*second : nullptr;
}

bool stands_below_answer(const StepBegan& step) {
  return step.path.is_call() && !(step.external && step.path.is_branch());
}

}  // namespace

StepDetails blank_details(StepKind kind) {
  switch (kind) {
    case StepKind::kModel: return ModelStep();
    case StepKind::kTool: return ToolStep();
    case StepKind::kAgent: return AgentStep();
    case StepKind::kApproval: return ApprovalStep();
    case StepKind::kGuardrail: return GuardrailStep();
    case StepKind::kCheck: return CheckStep();
    case StepKind::kCompaction: return CompactionStep();
    case StepKind::kAttachment: return AttachmentStep();
    case StepKind::kDiscovery: break;
  }
  return DiscoveryStep();
}

ToolEffect StepBegan::effect() const {
  const auto* tool = as<ToolStep>();
  return tool != nullptr ? tool->effect : ToolEffect::kRead;
}

StepNumber StepBegan::continues() const {
  const auto* tool = as<ToolStep>();
  return tool != nullptr ? tool->continues : kNoStep;
}

bool StepBegan::reused() const {
  const auto* tool = as<ToolStep>();
  return tool != nullptr && tool->reused;
}

bool StepBegan::withheld() const {
  const auto* tool = as<ToolStep>();
  return tool != nullptr && tool->withheld;
}

std::string_view StepBegan::server() const {
  if (const auto* tool = as<ToolStep>()) return tool->server;
  if (const auto* approval = as<ApprovalStep>()) return approval->server;
  return {};
}

std::string_view StepBegan::key() const {
  if (const auto* tool = as<ToolStep>()) return tool->key;
  if (const auto* approval = as<ApprovalStep>()) return approval->key;
  return {};
}

std::optional<GuardStage> StepBegan::stage() const {
  if (const auto* guardrail = as<GuardrailStep>()) return guardrail->stage;
  if (const auto* approval = as<ApprovalStep>()) return approval->stage;
  return std::nullopt;
}

const WaitTarget* StepBegan::wait() const {
  const auto* tool = as<ToolStep>();
  return tool != nullptr && tool->wait ? &*tool->wait : nullptr;
}

const Json* StepBegan::own_arguments() const {
  if (const auto* tool = as<ToolStep>()) return first_present(tool->edited, tool->given);
  if (const auto* inner = as<AgentStep>()) return first_present(inner->edited, inner->given);
  if (const auto* approval = as<ApprovalStep>()) return first_present(approval->shown, approval->given);
  if (const auto* attachment = as<AttachmentStep>()) return &attachment->source;
  const auto* check = as<CheckStep>();
  return check != nullptr && check->request ? &*check->request : nullptr;
}

bool StepBegan::is_models_call() const {
  return (kind() == StepKind::kTool || kind() == StepKind::kAgent) && stands_below_answer(*this);
}

std::optional<StepPath> StepBegan::source_answer() const {
  if (!stands_below_answer(*this) || kind() == StepKind::kCheck) return std::nullopt;
  if (stage() != GuardStage::kInput) return path.answer();
  // An inner agent's input comes from the answer that called it.
  const StepPath caller = path.caller();
  return caller.is_task() ? std::nullopt : std::optional(caller.answer());
}

}  // namespace perdure
