#include "engine/dag/compile.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/dag/ids.hpp"
#include "engine/dag/params.hpp"
#include "engine/dag/section.hpp"
#include "engine/dag/template_reader.hpp"

namespace perdure {
namespace {

constexpr std::string_view kIgnoredKeyPrefix = "x-";

// The entries of a section such as `tasks`, with their names checked.
std::vector<DocField> named_entries(const std::optional<DocField>& section, std::string_view kind,
                                    std::string (*check_name)(std::string_view)) {
  std::vector<DocField> entries = section ? section->members() : std::vector<DocField>();
  for (DocField& entry : entries) {
    entry = entry.as_owner(kind);
    const std::string fault = check_name(entry.name());
    if (!fault.empty()) entry.error_at_key(fmt::format("needs another name: {}", fault));
  }
  return entries;
}

std::string read_dag_id(const std::optional<DocField>& field, std::string_view path, ProblemList& problems) {
  if (field) {
    const std::optional<std::string_view> id = field->text();
    const std::string fault = id ? check_id(*id) : "";
    if (!fault.empty()) field->error(fmt::format("is not a valid id: {}", fault));
    return std::string(id.value_or(""));
  }
  const std::string_view file = path.substr(path.rfind('/') + 1);
  const std::string_view stem = file.substr(0, file.rfind('.'));
  if (const std::string fault = check_id(stem); !fault.empty()) {
    problems.error(0, fmt::format("the file's name, {}, cannot be the DAG's id: {}; set \"id\"",
                                  in_quotes(stem), fault));
  }
  return std::string(stem);
}

void read_param_defaults(DagDraft& draft, const std::optional<DocField>& section) {
  for (const DocField& param : named_entries(section, "param", check_task_id)) {
    draft.dag.params.emplace(param.name(), param.value());
    if (find_template(param.node().text)) param.warning("is data, so its {{ }} is passed on as it stands");
  }
}

void read_models_tools_and_agents(DagDraft& draft, DocSection& top) {
  const std::vector<DocField> models = named_entries(top.take("models"), "model", check_task_id);
  const std::vector<DocField> tools = named_entries(top.take("tools"), "tool", check_tool_name);
  const std::vector<DocField> agents = named_entries(top.take("agents"), "agent", check_tool_name);
  for (const DocField& tool : tools) draft.tool_and_agent_reads.try_emplace(std::string(tool.name()));
  for (const DocField& agent : agents) {
    if (!draft.tool_and_agent_reads.try_emplace(std::string(agent.name())).second) {
      agent.error_at_key("has the name of a tool; agents can be used as tools, so rename one of them");
    }
  }
  for (const DocField& model : models) read_model(draft, model);
  for (const DocField& tool : tools) read_tool(draft, tool);
  for (const DocField& agent : agents) read_agent(draft, agent);
  check_agent_nesting(draft, agents);
}

SecretNames collect_secret_names(const DagDraft& draft) {
  std::set<std::string> api_keys;
  for (const auto& [id, model] : draft.dag.models) {
    if (!model.api_key_env.empty()) {
      api_keys.insert(model.api_key_env);
    } else if (model.api == ModelApi::kOpenAiChat && !model.base_url) {
      api_keys.insert("OPENAI_API_KEY");
    }
  }
  return {{draft.secrets.begin(), draft.secrets.end()}, {api_keys.begin(), api_keys.end()}};
}

void read_dag(DagDraft& draft, const DocField& root) {
  DocSection top(root, DagPart::kDag);
  top.ignore_keys_starting(kIgnoredKeyPrefix);
  draft.dag.id = read_dag_id(top.take("id"), draft.dag.source.path, draft.problems);
  draft.dag.description = top.description();
  read_param_defaults(draft, top.take("params"));

  const std::optional<DocField> task_section = top.require("tasks");
  const std::vector<DocField> tasks = named_entries(task_section, "task", check_task_id);
  if (task_section && tasks.size() > Limits::kTasks) {
    task_section->error_at_key(fmt::format("has {} tasks; the most is {}", tasks.size(), Limits::kTasks));
    return;
  }
  if (task_section && tasks.empty() &&
      (task_section->is(DocKind::kMap) || task_section->is(DocKind::kNull))) {
    task_section->error_at_key("is empty; a DAG needs at least one task");
  }
  for (const DocField& task : tasks) draft.dag.task_index.emplace(task.name(), draft.dag.task_index.size());

  read_models_tools_and_agents(draft, top);
  read_tasks(draft, tasks, top.take("defaults"));
  top.finish();
  link_tasks(draft);
  draft.dag.secret_names = collect_secret_names(draft);
}

std::string stored_document_text(const JsonObject& document) {
  std::string text = "{";
  for (const auto& member : document) {
    if (member.key().starts_with(kIgnoredKeyPrefix)) continue;
    if (text.size() > 1) text += ',';
    append_json_string(text, member.key());
    text += ':';
    append_json(text, member.value());
  }
  text += '}';
  return text;
}

// Null if there is an error.
std::shared_ptr<Dag> compile_document(const Document& document, const std::string& path,
                                      ProblemList& problems) {
  if (document.root == nullptr) return nullptr;
  Json stored = expand_node(*document.root);
  const DocField root(*document.root, stored, problems);
  if (!root.is(DocKind::kMap)) {
    root.wrong_kind("a map with the key \"tasks\"");
    return nullptr;
  }
  DagDraft draft{problems};
  draft.dag.source.path = path;
  read_dag(draft, root);
  if (problems.failed()) return nullptr;
  draft.dag.source.document = stored_document_text(stored.get_object());
  if (draft.dag.source.document.size() > Limits::kPayloadBytes) {
    root.error(
        fmt::format("is larger than {} MiB as JSON with its aliases expanded, the most that a run stores",
                    Limits::kPayloadBytes / Limits::kMiB));
    return nullptr;
  }
  return std::make_shared<Dag>(std::move(draft.dag));
}

}  // namespace

CompiledDag compile_dag(std::string_view bytes, const std::string& path, const std::string& shown_path,
                        const IncludeReader& /*read_include*/) {
  ProblemList problems;
  const Document document = read_document(bytes, path, problems);
  std::shared_ptr<const Dag> dag = compile_document(document, path, problems);
  return {std::move(dag), problems.located(document.text, shown_path)};
}

Result<std::shared_ptr<const Dag>> restore_dag(const DagSource& source) {
  ProblemList problems;
  Document document{source.document};
  read_json_document(document, problems);
  if (std::shared_ptr<Dag> dag = compile_document(document, source.path, problems)) {
    dag->source = source;
    return dag;
  }
  const std::vector<Problem> found = problems.located(document.text, source.path);
  return Error{errors::kInvalidDag,
               fmt::format("the definition that the run stored from {} cannot be read: {}", source.path,
                           std::ranges::find(found, Severity::kError, &Problem::severity)->message)};
}

}  // namespace perdure
