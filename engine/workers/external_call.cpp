#include "engine/workers/external_call.hpp"

#include <fmt/format.h>

#include "engine/base/text.hpp"
#include "engine/replay/approval.hpp"
#include "engine/replay/fingerprint.hpp"
#include "engine/workers/planned_call.hpp"
#include "engine/workers/work.hpp"

namespace perdure {
namespace {

std::string faults_in(const Json& arguments, const Json& parameters) {
  return fmt::format("{}", fmt::join(Schema::compile_what_is_known(parameters).check(arguments), "; "));
}

bool is_in_its_answer(const StepLog& log, const StepPath& path, const Fingerprint& arguments) {
  if (!path.comes_from_answer()) return false;
  const Step* answer = log.current(path.answer(), StepKind::kModel);
  return fingerprint_of_arguments(arguments_of(answer->end.answer->calls.at(path.position() - 1))) ==
         arguments;
}

// Adds what the journal would not otherwise have.
StepBegan intent_at(const Task& task, const ExternalStep& step, const StepPath& path) {
  StepBegan intent = intent_of(task, step);
  intent.path = path;
  if (auto* tool = intent.as<ToolStep>()) tool->remedies = step.remedies;
  if (auto* model = intent.as<ModelStep>()) {
    if (path.opens_branch() && !step.arguments.is_null()) model->prompt.emplace(step.arguments);
  } else if (!is_in_its_answer(*task.steps, path, intent.fingerprint)) {
    auto* inner = intent.as<AgentStep>();
    (inner != nullptr ? inner->given : intent.as<ToolStep>()->given).emplace(step.arguments);
  }
  return intent;
}

StepRequest tool_request(const Task& task, const ExternalStep& step, const StepPath& path) {
  StepRequest request{.step = intent_at(task, step, path),
                      .needs_approval = step.needs_approval,
                      .parameters = step.parameters,
                      .may_repeat = step.repeat == Repeat::kAllow,
                      .parallel = step.parallel,
                      .patient = step.patient};
  JsonArray caller{request.step.agent, step.name};
  if (!step.key.empty()) caller.emplace_back(step.key);
  request.destination = [caller] { return fingerprint_of_arguments(caller).front().digest; };
  if (step.wait) make_waiting(request, *step.wait);
  return request;
}

void refuse_given_arguments(ExternalCall& call, std::string_view faults) {
  StepRequest& request = call.request;
  call.refusal = invalid_arguments_result(faults);
  request.needs_approval.reset();
  request.is_void_effect = request.step.acts() && request.step.is_models_call();
  auto& tool = std::get<ToolStep>(request.step.details);
  tool.effect = ToolEffect::kRead;
  tool.key.clear();
  tool.remedies.reset();
}

}  // namespace

StepBegan intent_of(const Task& task, const ExternalStep& step) {
  StepBegan intent{
      .agent = step.agent.empty() ? task.def->id : step.agent,
      .name = step.name,
      .fingerprint = step.kind == StepKind::kModel ? step.request : fingerprint_of_arguments(step.arguments),
      .external = true,
      .details = blank_details(step.kind)};
  if (auto* tool = intent.as<ToolStep>()) {
    tool->effect = step.effect;
    tool->key = step.key;
  }
  return intent;
}

ExternalCall plan_external_call(Decision& decision, Task& task, const ExternalStep& step,
                                const StepPath& path) {
  if (step.kind != StepKind::kTool) {
    // An inner agent's tools are not known, so it may have effects.
    return {{.step = intent_at(task, step, path), .has_effects = step.kind == StepKind::kAgent}};
  }
  // The process makes the call, so an edit changes nothing but the arguments that it is told.
  ExternalCall call = plan_as_approved(decision, task, [&](const ToolResult* /*edit*/) {
    return ExternalCall{tool_request(task, step, path)};
  });
  if (!call.request.edit && step.needs_approval && step.parameters) {
    if (const std::string faults = faults_in(step.arguments, *step.parameters); !faults.empty())
      refuse_given_arguments(call, faults);
  }
  return call;
}

Result<void> check_external_edit(const Step& approval, const Json& arguments) {
  const auto& asked = std::get<ApprovalStep>(approval.began.details);
  if (!asked.parameters) {
    return Error{errors::kUsage, fmt::format("{} takes no edited arguments; approve or reject it as it is",
                                             approval.began.name)};
  }
  const std::string faults = faults_in(arguments, *asked.parameters);
  if (faults.empty()) return {};
  return Error{errors::kUsage,
               fmt::format("the edited arguments do not fit {}: {}. They replace all of the call's",
                           approval.began.name, faults)};
}

}  // namespace perdure
