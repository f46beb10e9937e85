#include "engine/workers/attachments.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "engine/base/text.hpp"
#include "engine/calls/file_reply.hpp"
#include "engine/calls/render.hpp"
#include "engine/dag/includes.hpp"
#include "engine/replay/fingerprint.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/replay/withdrawals.hpp"
#include "engine/state/task_scope.hpp"
#include "engine/workers/work.hpp"

namespace perdure {
namespace {

constexpr std::chrono::minutes kTimeToFetch(5);

struct PlannedAttachment {
  std::string name;
  Json source;
  ToolCall call;
  std::optional<std::string> text;  // In place of a call.
};

std::string last_name_in(std::string_view path) {
  return abbreviate(path.substr(path.rfind('/') + 1), Limits::kNameBytes);
}

class AttachmentPlanner {
 public:
  AttachmentPlanner(const Task& task, const Scope& scope) : task_(task), scope_(scope) {}

  std::vector<PlannedAttachment> plans;

  Result<void> operator()(const PathAttachment& def) {
    PERDURE_ASSIGN(std::string rest, def.rest.render(scope_));
    if (rest.empty() && !def.rest.parts.empty())
      return Error{errors::kAttachment, fmt::format("the name of the file in {} is empty", def.folder)};
    const std::string whole = rest.starts_with('/') ? rest : def.folder + rest;
    const auto folder = std::filesystem::path(folder_of_file(task_.dag().source.path)) / def.folder;
    plans.push_back({last_name_in(whole), JsonObject{{"path", whole}}});
    plans.back().call.file = FileSource{folder.string(), std::move(rest)};
    return {};
  }

  Result<void> operator()(const HttpDef& def) {
    PERDURE_ASSIGN(Target target, render_target(def, scope_, nullptr));
    const std::string url = show(std::get<HttpTarget>(target).url);
    const std::string name = last_name_in(std::string_view(url).substr(0, url.find_first_of("?#")));
    plans.push_back(
        {name.empty() ? "page" : name, show(target), {.target = std::move(target), .timeout = kTimeToFetch}});
    return {};
  }

  Result<void> operator()(const ValueAttachment& def) {
    PERDURE_ASSIGN(const Json value, def.value.evaluate(ShownScope(scope_)));
    const auto is_file_or_null = [](const Json& each) { return each.is_null() || file_in(each); };
    const JsonArray values = value.is_array() ? value.get_array() : JsonArray(1, value);
    if (std::ranges::all_of(values, is_file_or_null)) {
      for (const Json& each : values) {
        const std::optional<FileRef> file = file_in(each);
        if (!file) continue;
        plans.push_back({abbreviate(file->name, Limits::kNameBytes), JsonObject{{"file", file->sha256}}});
        plans.back().call.file = FileSource{.sha256 = file->sha256};
      }
      return {};
    }
    if (!def.takes_text) {
      return Error{
          errors::kAttachment,
          fmt::format(
              R"({0} is {1}, and not a file from `output: file`. For a path, name its folder, like "invoices/{{{{ {0} }}}}"; for a link, write url: "{{{{ {0} }}}}")",
              def.value.source(), json_kind(value))};
    }
    std::string text = json_to_text(value);
    plans.push_back({abbreviate(def.value.source(), Limits::kNameBytes),
                     JsonObject{{"text", fingerprint_of_arguments(value).front().digest}},
                     {},
                     std::move(text)});
    return {};
  }

 private:
  const Task& task_;
  const Scope& scope_;
};

Result<std::vector<PlannedAttachment>> plan_attachments(const Run& run, const Task& task,
                                                        const AgentWork& work) {
  const TaskScope scope = TaskScope::of_inputs(run, task);
  AttachmentPlanner planner(task, scope);
  for (const AttachmentDef& def : work.attachments) {
    PERDURE_TRY(std::visit(planner, def));
    if (planner.plans.size() > Limits::kAttachments)
      return Error{errors::kAttachment,
                   fmt::format("there are more than {}, the most for a task", Limits::kAttachments)};
  }
  return std::move(planner.plans);
}

}  // namespace

// One at a time, so that the task holds the bytes of only one.
bool read_attachments(Decision& decision, Task& task, const AgentWork& work) {
  withdraw_stale_attachments(decision, task);
  auto plans = plan_attachments(decision.run, task, work);
  if (!plans) {
    fail_attempt(decision, task, permanent(in_key("attachments", plans.error())));
    return false;
  }
  std::uint32_t number = 0;
  for (PlannedAttachment& plan : *plans) {
    const StepPath path = StepPath::of_attachment(++number);
    const Fingerprint fingerprint = fingerprint_of_arguments(plan.source);
    StepRequest request{{.path = path,
                         .agent = work.agent,
                         .name = plan.name,
                         .fingerprint = fingerprint,
                         .details = AttachmentStep{std::move(plan.source)}}};
    const Admission admission = begin_steps(decision, task, {task.attempts}, {&request, 1}).front();
    if (admission.verdict == Admit::kReplay) continue;
    if (admission.verdict != Admit::kGo) return false;
    if (plan.text) {
      finish_step(decision, task, {task.attempts},
                  {.step = admission.step,
                   .outcome = StepOutcome::kSucceeded,
                   .result = std::make_shared<const ToolResult>(ToolResult{*std::move(plan.text)})});
      continue;
    }
    plan.call.output_use = OutputUse::kAttachment;
    plan.call.file_name = std::move(plan.name);
    send_tool_call(decision, task, admission.step, std::move(plan.call));
    return false;
  }
  return true;
}

Result<void, Failure> finish_attachment(Decision& decision, Task& task, StepNumber step, ToolReply& reply) {
  if (reply.delivery == Delivery::kSucceeded) {
    finish_step(decision, task, {task.attempts},
                {.step = step,
                 .outcome = StepOutcome::kSucceeded,
                 .result = std::make_shared<const ToolResult>(ToolResult{take_content(reply)})});
    return {};
  }
  Failure failure = std::move(reply.failure);
  failure.message = fmt::format("attachment {}: {}", task.steps->step(step).began.name, failure.message);
  finish_step(decision, task, {task.attempts},
              {.step = step, .outcome = StepOutcome::kFailed, .failure = failure});
  return failure;
}

}  // namespace perdure
