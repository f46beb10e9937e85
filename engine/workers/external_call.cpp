#include "engine/workers/external_call.hpp"

#include <fmt/format.h>

#include "engine/base/text.hpp"
#include "engine/replay/approval.hpp"
#include "engine/replay/fingerprint.hpp"
#include "engine/workers/planned_call.hpp"

namespace perdure {
namespace {

std::string faults_in(const Json& arguments, const Json& parameters) {
  return fmt::format("{}", fmt::join(Schema::compile_what_is_known(parameters).check(arguments), "; "));
}

bool is_in_its_answer(const StepLog& log, const StepPath& path, const Fingerprint& arguments) {
  if (path.size() < 4) return false;
  const Step* answer = log.current({path.begin(), path.end() - 1}, StepKind::kModel);
  return fingerprint_of_arguments(arguments_of(answer->end.answer->calls.at(path.back() - 1))) == arguments;
}

}  // namespace

StepBegan intent_of(const Task& task, const ExternalStep& step) {
  const bool is_model = step.kind == StepKind::kModel;
  return {.kind = step.kind,
          .agent = step.agent.empty() ? task.def->id : step.agent,
          .name = step.name,
          .fingerprint = is_model ? step.request : fingerprint_of_arguments(step.arguments),
          .effect = step.kind == StepKind::kTool ? step.effect : ToolEffect::kRead,
          .key = step.key,
          .hosted = true};
}

ExternalCall plan_external_call(Decision& decision, Task& task, const ExternalStep& step, StepPath path) {
  ExternalCall call{{intent_of(task, step)}};
  StepRequest& request = call.request;
  StepBegan& intent = request.step;
  intent.path = std::move(path);
  const bool is_given = step.kind == StepKind::kModel
                            ? intent.path.size() == 3 && intent.path.back() == 1 && !step.arguments.is_null()
                            : !is_in_its_answer(*task.steps, intent.path, intent.fingerprint);
  if (is_given) intent.given.emplace(step.arguments);
  request.has_effects = step.kind == StepKind::kAgent;  // Its tools are not known.
  if (step.kind != StepKind::kTool) return call;

  request.needs_approval = step.needs_approval;
  request.parameters = step.parameters;
  request.may_repeat = step.repeat == Repeat::kAllow;
  request.parallel = step.parallel;
  request.patient = step.patient;
  JsonArray caller{intent.agent, intent.name};
  if (!intent.key.empty()) caller.emplace_back(intent.key);
  request.destination = [caller] { return fingerprint_of_arguments(caller).front().digest; };
  call.edit =
      review_approval(decision, task, request, [&](const ToolResult&) { return request.destination(); });
  if (call.edit) {
    const Json& edited = intent.arguments.emplace(arguments_of({.arguments = call.edit->content}));
    request.unedited = std::exchange(intent.fingerprint, fingerprint_of_arguments(edited));
  } else if (step.needs_approval && step.parameters) {
    if (const std::string faults = faults_in(step.arguments, *step.parameters); !faults.empty()) {
      call.refusal = invalid_arguments_result(faults);
      request.needs_approval.reset();
      request.is_void_effect = intent.effect != ToolEffect::kRead && intent.is_models_call();
      intent.effect = ToolEffect::kRead;
      intent.key.clear();
    }
  }
  return call;
}

Result<void> check_external_edit(const Step& approval, const Json& arguments) {
  const StepBegan& asked = approval.began;
  if (!asked.parameters) {
    return Error{errors::kUsage,
                 fmt::format("{} takes no edited arguments; approve or reject it as it is", asked.name)};
  }
  const std::string faults = faults_in(arguments, *asked.parameters);
  if (faults.empty()) return {};
  return Error{errors::kUsage,
               fmt::format("the edited arguments do not fit {}: {}. They replace all of the call's",
                           asked.name, faults)};
}

}  // namespace perdure
