#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "engine/dag/attachment_section.hpp"
#include "engine/dag/ids.hpp"
#include "engine/dag/params.hpp"
#include "engine/dag/remedy_section.hpp"
#include "engine/dag/target_section.hpp"
#include "engine/dag/wait_section.hpp"

namespace perdure {
namespace {

constexpr unsigned kLargestTaskCount = 1'000'000;  // Of retries, turns and tool calls.

// What `defaults` can give and a task can override.
struct TaskSettings {
  RetryPolicy retry;
  InterruptPolicy interrupts;
  bool max_delay_given = false;
  std::optional<Duration> timeout;
  TriggerRule trigger_rule = TriggerRule::kAllSuccess;
  bool allow_failure = false;
  TaskLimits limits;
  std::string pool;
  int priority = 0;
};

struct TaskDefaults {
  TaskSettings settings;
  NamedTemplates env;
  std::vector<TemplateReads> env_reads;  // Beside `env`.
  std::size_t env_values = 0;            // What a copy of `env` counts as.
};

void read_retry_settings(DocSection& section, TaskSettings& settings) {
  constexpr double kSteepestBackoff = 100;
  RetryPolicy& retry = settings.retry;
  if (const auto field = section.take("retries")) {
    retry.retries = field->whole_number(0, kLargestTaskCount).value_or(0);
  }
  if (const auto field = section.take("retry_delay")) retry.delay = field->duration().value_or(retry.delay);
  if (const auto field = section.take("retry_backoff")) {
    retry.backoff = field->number(1, kSteepestBackoff).value_or(1);
  }
  if (const auto field = section.take("max_retry_delay")) {
    retry.max_delay = field->duration().value_or(retry.max_delay);
    settings.max_delay_given = true;
  }
  if (!settings.max_delay_given) retry.max_delay = std::max(RetryPolicy().max_delay, retry.delay);
}

void read_slot_settings(DocSection& section, TaskSettings& settings) {
  constexpr int kHighestPriority = 1'000'000;
  if (const auto field = section.take("pool")) {
    const std::optional<std::string_view> name = field->is(DocKind::kNull) ? std::nullopt : field->text();
    const std::string fault = name ? check_task_id(*name) : "";
    if (!fault.empty()) field->error(fmt::format("is not a valid name: {}", fault));
    settings.pool = fault.empty() ? name.value_or("") : "";
  }
  if (const auto field = section.take("priority")) {
    settings.priority = field->integer(-kHighestPriority, kHighestPriority).value_or(0);
  }
}

void read_interrupt_settings(DocSection& section, InterruptPolicy& policy) {
  if (const auto field = section.take("on_interrupt"))
    policy.mode = field->choice<OnInterrupt>().value_or(policy.mode);
  if (const auto field = section.take("interrupt_timeout")) {
    policy.timeout = field->is(DocKind::kNull) ? std::nullopt : field->timeout();
  }
  if (const auto field = section.take("on_interrupt_timeout")) {
    policy.on_timeout = field->choice<OnInterruptTimeout>().value_or(policy.on_timeout);
  }
  if (const auto field = section.take("approvers")) policy.approvers = read_approvers(*field);
}

// Null takes back a limit that `defaults` gives.
void read_limits(const DocField& field, TaskLimits& limits) {
  constexpr unsigned kMostTokens = 2'000'000'000;
  DocSection section(field);
  if (const auto turns = section.take("turns"))
    limits.turns = turns->whole_number(1, kLargestTaskCount).value_or(1);
  if (const auto calls = section.take("tool_calls"))
    limits.tool_calls = calls->is(DocKind::kNull) ? std::nullopt : calls->whole_number(0, kLargestTaskCount);
  if (const auto tokens = section.take("tokens"))
    limits.tokens = tokens->is(DocKind::kNull) ? std::nullopt : tokens->whole_number(1, kMostTokens);
  if (const auto cost = section.take("cost"))
    limits.cost = cost->is(DocKind::kNull) ? std::nullopt : read_amount(*cost);
  section.finish();
}

bool mentions_item(const std::vector<Reference>& references) {
  return std::ranges::any_of(references, [](const Reference& read) { return read.path.front() == "item"; });
}

void read_task_settings(DocSection& section, bool has_steps, TaskSettings& settings) {
  read_retry_settings(section, settings);
  read_slot_settings(section, settings);
  if (const auto field = section.take("timeout")) {
    settings.timeout = field->is(DocKind::kNull) ? std::nullopt : field->timeout();
  }
  if (const auto field = section.take("trigger_rule")) {
    settings.trigger_rule = field->choice<TriggerRule>().value_or(settings.trigger_rule);
  }
  if (const auto field = section.take("allow_failure")) settings.allow_failure = field->boolean() == true;
  read_interrupt_settings(section, settings.interrupts);
  if (const auto field = section.take_if(has_steps, "limits", "agent, command and shell tasks"))
    read_limits(*field, settings.limits);
}

TaskDefaults read_task_defaults(DagDraft& draft, const DocField& field) {
  constexpr std::size_t kBytesPerValue = 64;
  TaskDefaults defaults;
  DocSection section(field);
  read_task_settings(section, true, defaults.settings);
  if (const auto env = section.take("env")) {
    for (const DocField& variable : env->members()) {
      TemplateReader templates(draft, defaults.env_reads.emplace_back());
      defaults.env.emplace_back(variable.name(), read_env_variable(variable, templates));
      defaults.env_values += defaults.env.back().second.parts.size() +
                             defaults.env_reads.back().tasks.size() + 1 +
                             (variable.name().size() + variable.node().text.size()) / kBytesPerValue;
    }
  }
  section.finish();
  return defaults;
}

class TaskReader {
 public:
  TaskReader(DagDraft& draft, const TaskDefaults& defaults, const DocField& entry)
      : draft_(draft),
        defaults_(defaults),
        entry_(entry),
        task_(draft.dag.tasks.emplace_back()),
        links_(draft.task_links.emplace_back()),
        templates_(draft, links_.reads),
        section_(entry) {}

  void read() {
    task_.id = entry_.name();
    task_.description = section_.description();
    read_work();
    read_agent_keys();
    read_call_keys();
    if (const auto field = section_.take("depends_on")) read_dependencies(*field);
    if (const auto field = section_.take("when")) task_.when = templates_.condition(*field);
    task_.when_reads_item = task_.when && mentions_item(task_.when->references());
    read_for_each();

    const auto* call = std::get_if<CallWork>(&task_.work);
    const bool has_steps = std::holds_alternative<AgentWork>(task_.work) ||
                           (call != nullptr && std::holds_alternative<ProcessDef>(call->target));
    TaskSettings settings = defaults_.settings;
    read_task_settings(section_, has_steps, settings);
    task_.retry = settings.retry;
    task_.interrupts = settings.interrupts;
    task_.timeout = settings.timeout;
    task_.trigger_rule = settings.trigger_rule;
    task_.allow_failure = settings.allow_failure;
    task_.pool = settings.pool;
    task_.priority = settings.priority;
    if (has_steps) task_.limits = settings.limits;
    section_.finish();
  }

 private:
  void read_work() {
    const auto callback = take_callback(entry_, section_);
    const auto field = section_.require_one_of(
        names("agent", "command", "shell", "http", "value", "sleep", "wait_for", "ask", "dag"));
    if (!field) {
      task_.work = ValueWork();
    } else if (field->name() == "agent") {
      task_.work = AgentWork{read_agent_name(*field)};
    } else if (field->name() == "value") {
      task_.work = ValueWork{templates_.value(*field, SecretUse::kRefused)};
    } else if (is_wait_key(field->name())) {
      task_.work = WaitWork{read_wait(*field, section_, templates_, WaitOwner::kTask)};
    } else {
      CallWork& call = task_.work.emplace<CallWork>(CallWork{read_target(*field, templates_)});
      if (callback) call.callback = read_callback(*callback, templates_);
    }
  }

  std::string read_agent_name(const DocField& field) {
    const std::optional<std::string_view> name = field.text();
    if (!name) return {};
    if (draft_.dag.agents.contains(*name)) {
      links_.agent = field;
    } else if (draft_.needs_definitions()) {
      field.error(fmt::format("is {}, which is not defined under \"agents\"{}", in_quotes(*name),
                              draft_.problems.suggest(*name, draft_.agent_names)));
    }
    return std::string(*name);
  }

  std::string read_model_name(const DocField& field) {
    const std::optional<std::string_view> name = field.text();
    if (!name) return {};
    const auto model = draft_.dag.models.find(*name);
    if (model == draft_.dag.models.end()) {
      if (draft_.needs_definitions()) {
        field.error(fmt::format("is {}, which is not defined under \"models\"{}", in_quotes(*name),
                                draft_.problems.suggest(*name, draft_.dag.models)));
      }
    } else if (model->second.api == ModelApi::kScripted) {
      field.error("is scripted, and the gateway needs a provider to pass requests on to");
    } else {
      links_.model = field;
    }
    return std::string(*name);
  }

  void read_agent_keys() {
    auto* agent = std::get_if<AgentWork>(&task_.work);
    if (agent == nullptr) {
      for (const char* key : {"prompt", "attachments", "session"})
        section_.take_if(false, key, "agent tasks");
      return;
    }
    if (const auto prompt = section_.require("prompt"))
      agent->prompt = templates_.text(*prompt, SecretUse::kRefused);
    if (const auto attachments = section_.take("attachments"))
      agent->attachments = read_attachments(*attachments, templates_);
    if (const auto session = section_.take("session")) {
      agent->session = templates_.text(*session, SecretUse::kRefused);
      if (session->is(DocKind::kString) && session->node().text.empty()) session->error("is empty");
    }
  }

  void read_call_keys() {
    auto* call = std::get_if<CallWork>(&task_.work);
    auto* process = call == nullptr ? nullptr : std::get_if<ProcessDef>(&call->target);
    const auto env = section_.take_if(process != nullptr, "env", "command and shell tasks");
    const auto input = section_.take_if(process != nullptr, "stdin", "command and shell tasks");
    const auto model = section_.take_if(process != nullptr, "model", "command and shell tasks");
    const bool is_callback = call != nullptr && call->callback;
    const bool waits = is_callback || std::holds_alternative<WaitWork>(task_.work);
    const std::string_view unless_callback = is_callback ? R"( without "wait_for")" : "";
    const auto output =
        section_.take_if(!waits && !std::holds_alternative<ValueWork>(task_.work), "output",
                         fmt::format("agent, command, shell and http tasks{}", unless_callback));
    if (const auto poll = section_.take_if(call != nullptr && !is_callback, "poll",
                                           fmt::format("command, shell and http tasks{}", unless_callback))) {
      task_.poll = poll->timeout();
    }
    if (waits) task_.output = OutputFormat::kJson;
    if (output) task_.output = output->choice<OutputFormat>().value_or(task_.output);
    if (output && task_.output == OutputFormat::kFile && call == nullptr)
      output->error("is file, which is for command, shell and http tasks; a model answers with text");
    read_effect_keys(call);
    Remedies remedies =
        read_remedies(section_, templates_, call != nullptr && call->effect != ToolEffect::kRead,
                      "command, shell and http tasks with an effect, such as `effect: once`");
    if (call != nullptr) call->remedies = std::move(remedies);
    if (process == nullptr) return;
    if (model) call->model = read_model_name(*model);
    if (env) process->env = read_env(*env, templates_);
    inherit_env(process->env);
    if (input && !input->is(DocKind::kNull)) {
      process->input = input->node().is_scalar() ? ValueTemplate{templates_.text(*input, SecretUse::kAllowed)}
                                                 : templates_.value(*input, SecretUse::kAllowed);
    }
  }

  void read_effect_keys(CallWork* call) {
    const auto effect = section_.take_if(call != nullptr, "effect", "command, shell and http tasks");
    const auto on_error = section_.take_if(call != nullptr, "on_error", "command, shell and http tasks");
    auto* http = call == nullptr ? nullptr : std::get_if<HttpDef>(&call->target);
    read_success_status(section_, http);
    if (call == nullptr) return;
    if (call->callback || (http != nullptr && http->acts_by_default() && !task_.poll))
      call->effect = ToolEffect::kOnce;
    if (effect) call->effect = read_effect(*effect, call->callback.has_value()).value_or(call->effect);
    if (on_error) call->errors_are_proof = on_error->one_of(names("fail")).has_value();
  }

  void inherit_env(NamedTemplates& env) {
    if (defaults_.env.empty() || !draft_.inherit(defaults_.env_values, entry_)) return;
    std::set<std::string_view> own;
    for (const auto& variable : env) own.insert(variable.first);
    NamedTemplates inherited;
    for (std::size_t i = 0; i < defaults_.env.size(); ++i) {
      if (own.contains(defaults_.env[i].first)) continue;
      inherited.push_back(defaults_.env[i]);
      links_.reads.add(defaults_.env_reads[i]);
    }
    env.insert(env.begin(), std::make_move_iterator(inherited.begin()),
               std::make_move_iterator(inherited.end()));
  }

  void read_for_each() {
    const auto items = section_.take("for_each");
    const auto key = section_.take_if(items.has_value(), "for_each_key", R"(tasks with "for_each")");
    if (!items) return;
    ForEachDef& for_each = task_.for_each.emplace(ForEachDef{read_items(*items)});
    if (!key) {
      links_.keyless_for_each = items;
      return;
    }
    const std::size_t errors_before = draft_.problems.errors();
    for_each.key = templates_.text(*key, SecretUse::kRefused);
    if (draft_.problems.errors() == errors_before && !mentions_item(for_each.key->references())) {
      key->error(R"(must read item, like "{{ item.id }}", or every instance would have the same key)");
    }
  }

  ValueTemplate read_items(const DocField& field) {
    const std::size_t errors_before = draft_.problems.errors();
    TemplateReads reads;
    ValueTemplate items = TemplateReader(draft_, reads).value(field, SecretUse::kRefused);
    links_.reads.add(reads);
    if (draft_.problems.errors() > errors_before) return items;
    const auto* text = std::get_if<Template>(&items.content);
    if (reads.item) {
      draft_.problems.add(
          Severity::kError, *reads.item,
          fmt::format(R"({}: "for_each" makes the items, so it cannot read item)", field.owner()));
    } else if (!field.is(DocKind::kList) && (text == nullptr || text->sole_expression() == nullptr)) {
      field.error(R"(must be a list, or one {{ }} that gives a list, like "{{ tasks.NAME.output }}")");
    } else if (field.node().children.size() > Limits::kItems) {
      field.error(fmt::format("has {} items; the most is {}", field.node().children.size(), Limits::kItems));
    }
    return items;
  }

  void read_dependencies(const DocField& field) {
    const ByName<std::size_t>& index = draft_.dag.task_index;
    std::set<std::size_t> seen;
    for (const DocField& item : field.one_or_more()) {
      const std::optional<std::string_view> name = item.text();
      if (!name) continue;
      const auto found = index.find(*name);
      if (found == index.end()) {
        links_.has_unknown_dependency = true;
        const std::string advice = name->find_first_of(", ") == std::string_view::npos
                                       ? draft_.problems.suggest(*name, index)
                                       : "; write several as a list, like [a, b]";
        draft_.problems.error(item.node().offset, fmt::format("{} depends on {}, which does not exist{}",
                                                              item.owner(), in_quotes(*name), advice));
      } else if (seen.insert(found->second).second) {
        task_.depends_on.emplace_back(*name);
        links_.depends_on.push_back({found->second, {item.node().offset}});
      }
    }
  }

  DagDraft& draft_;
  const TaskDefaults& defaults_;
  const DocField& entry_;
  TaskDef& task_;
  TaskLinks& links_;
  TemplateReader templates_;
  DocSection section_;
};

}  // namespace

void read_tasks(DagDraft& draft, const std::vector<DocField>& entries,
                const std::optional<DocField>& defaults) {
  const TaskDefaults inherited = defaults ? read_task_defaults(draft, *defaults) : TaskDefaults();
  draft.dag.tasks.reserve(entries.size());
  draft.task_links.reserve(entries.size());
  for (const DocField& entry : entries) TaskReader(draft, inherited, entry).read();
}

}  // namespace perdure
