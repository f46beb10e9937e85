#include "engine/dag/compile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/base/purge_age.hpp"
#include "engine/base/text.hpp"
#include "engine/dag/calendar_section.hpp"
#include "engine/dag/ids.hpp"
#include "engine/dag/params.hpp"
#include "engine/dag/shared_sections.hpp"
#include "engine/dag/stored_document.hpp"
#include "engine/dag/template_reader.hpp"

namespace perdure {
namespace {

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
    if (!draft.is_stored && find_template(param.node().text)) {
      param.error(R"(is data, so its {{ }} would be passed on as it stands; compute it in a "value" task)");
    }
  }
}

std::optional<Duration> read_retention(const DocField& field) {
  const std::optional<Duration> length = field.timeout();
  const auto doubt = length ? doubt_about_purge_age(field.text().value_or("")) : std::nullopt;
  if (!doubt) return length;
  field.error(*doubt);
  return std::nullopt;
}

SecretNames collect_secret_names(const DagDraft& draft) {
  std::set<std::string> api_keys;
  for (const auto& [id, model] : draft.dag.models) {
    if (std::string variable = api_key_variable(model); !variable.empty())
      api_keys.insert(std::move(variable));
  }
  for (const auto& [name, place] : draft.setting_places) {
    if (!draft.secrets.contains(name) && !api_keys.contains(name)) continue;
    draft.problems.add(
        Severity::kError, place,
        fmt::format("env.{} would be stored with each run, but this DAG also uses that variable "
                    "as a secret; read it in one way only",
                    name));
  }
  return {{draft.secrets.begin(), draft.secrets.end()},
          {api_keys.begin(), api_keys.end()},
          draft.dag.secret_names.settings};
}

void read_dag(DagDraft& draft, DocSection& top, DagInputs& inputs) {
  top.ignore_keys_starting(kIgnoredKeyPrefix);
  draft.dag.id = read_dag_id(top.take("id"), draft.dag.source.path, draft.problems);
  draft.dag.description = top.description();
  read_param_defaults(draft, top.take("params"));
  read_calendar(draft, top);
  if (const auto retention = top.take_unless_null("retention"))
    draft.dag.retention = read_retention(*retention);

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
  for (const DocField& task : tasks) {
    draft.dag.task_index.emplace(task.name(), draft.dag.task_index.size());
    draft.has_for_each.push_back(task.node().member("for_each") != nullptr);
  }

  inputs.files().front().sections = SharedSections::take_from(top);
  read_shared_sections(draft, inputs, tasks);
  read_tasks(draft, tasks, top.take("defaults"));
  read_run_settings(draft, top);
  if (const auto notify = top.take("notify")) read_notify(draft, *notify);
  if (const auto triggers = top.take("triggers")) read_triggers(draft, *triggers);
  top.finish();
  link_tasks(draft);
  draft.dag.secret_names = collect_secret_names(draft);
}

// Null if there is an error. `read_include` is null for a stored document, which needs no other file.
std::shared_ptr<Dag> compile_inputs(DagInputs& inputs, const IncludeReader* read_include,
                                    ProblemList& problems) {
  DagInputFile& own = inputs.files().front();
  if (own.document.root == nullptr) return nullptr;
  own.stored = expand_node(*own.document.root);
  const DocField root(*own.document.root, own.stored, problems);
  if (!root.is(DocKind::kMap)) {
    root.wrong_kind("a map with the key \"tasks\"");
    return nullptr;
  }
  DocSection top(root);
  const std::optional<DocField> include = top.take("include");
  if (include && read_include != nullptr) inputs.include(*include, *read_include);
  DagDraft draft{problems};
  draft.dag.source.path = own.path;
  draft.is_code = draft.dag.lacks_code = own.path.empty();
  draft.is_stored = read_include == nullptr;
  if (draft.is_code) top.take("history");  // Only the program reads it.
  draft.lacks_an_include = !inputs.complete();
  read_dag(draft, top, inputs);
  if (include && read_include == nullptr) restore_origins(draft.dag, *include);
  if (problems.failed()) return nullptr;
  draft.dag.source.document = stored_document(draft.dag, inputs);
  if (draft.dag.source.document.size() > Limits::kPayloadBytes) {
    root.error(
        fmt::format("is larger than {} MiB as JSON with its aliases expanded, the most that a run stores",
                    Limits::kPayloadBytes / Limits::kMiB));
    return nullptr;
  }
  return std::make_shared<Dag>(std::move(draft.dag));
}

// Nobody wrote the document of a program's agent, so positions in it would mean nothing.
Error faults_of_agent(const std::vector<Problem>& problems) {
  std::vector<std::string_view> lines;
  for (const Problem& problem : problems) {
    if (problem.severity == Severity::kError) lines.emplace_back(problem.message);
  }
  return {errors::kInvalidDag, fmt::format("{}", fmt::join(lines, "\n"))};
}

}  // namespace

CompiledDag compile_dag(std::string_view bytes, const std::string& path, const std::string& shown_path,
                        const IncludeReader& read_include) {
  ProblemList problems;
  DagInputs inputs(bytes, path, shown_path, problems);
  std::shared_ptr<const Dag> dag = compile_inputs(inputs, &read_include, problems);
  return {std::move(dag), inputs.located_problems(), inputs.tried()};
}

Result<std::shared_ptr<const Dag>> restore_dag(const DagSource& source) {
  ProblemList problems;
  DagInputs inputs(source, problems);
  if (std::shared_ptr<Dag> dag = compile_inputs(inputs, nullptr, problems)) {
    dag->source = source;
    return dag;
  }
  const std::vector<Problem> found = inputs.located_problems();
  if (source.path.empty()) return faults_of_agent(found);
  return Error{errors::kInvalidDag,
               fmt::format("the definition that the run stored from {} cannot be read: {}", source.path,
                           std::ranges::find(found, Severity::kError, &Problem::severity)->message)};
}

}  // namespace perdure
