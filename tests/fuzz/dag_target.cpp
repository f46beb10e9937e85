// The input is a DAG file, then after dividers the files a.yaml and sub/b.yaml, then a params file.

#include <map>
#include <set>

#include "engine/dag/compile.hpp"
#include "engine/dag/encoding.hpp"
#include "engine/dag/params.hpp"
#include "tests/fuzz/dag_outline.hpp"
#include "tests/fuzz/input.hpp"
#include "tests/fuzz/properties.hpp"
#include "tests/fuzz/targets.hpp"

namespace perdure {
namespace {

using FuzzedFiles = std::map<std::string, std::string_view>;

void check_problems(const CompiledDag& compiled, const FuzzedFiles& files) {
  bool failed = false;
  for (const Problem& problem : compiled.problems) {
    failed |= problem.severity == Severity::kError;
    require_message(problem.message);
    require(files.contains(problem.file) && problem.line > 0 && problem.column > 0, describe(problem));
    const std::string text = decode_file(files.at(problem.file)).text;
    std::string_view rest = text;
    require(std::cmp_less_equal(problem.line, std::ranges::count(text, '\n') + 1), describe(problem));
    for (std::uint32_t line = 1; line < problem.line; ++line) take_input_part(rest);
    require(problem.column <= take_input_part(rest).size() + 1, describe(problem));
  }
  require(failed == (compiled.dag == nullptr));
}

// The engine looks these names up without a check, and would wait for ever on a cycle.
void check_names_resolve(const Dag& dag) {
  for (const auto& [name, model] : dag.models)
    require(model.fallback.empty() || dag.models.contains(model.fallback), name);
  for (const auto& [name, agent] : dag.agents) {
    require(dag.models.contains(agent.model), name);
    for (const std::string& tool : agent.tools)
      require(dag.tools.contains(tool) != dag.agents.contains(tool), tool);
  }
  std::map<std::string, std::set<std::string>> upstream;
  for (std::size_t round = 0; round < dag.tasks.size() && upstream.size() < dag.tasks.size(); ++round) {
    for (const TaskDef& task : dag.tasks) {
      const auto is_placed = [&](const std::string& id) { return upstream.contains(id); };
      if (is_placed(task.id) || !std::ranges::all_of(task.depends_on, is_placed)) continue;
      std::set<std::string>& above = upstream[task.id] = {task.depends_on.begin(), task.depends_on.end()};
      for (const std::string& id : task.depends_on) above.insert(upstream[id].begin(), upstream[id].end());
    }
  }
  for (const TaskDef& task : dag.tasks) {
    require(upstream.contains(task.id) && dag.tasks.at(dag.task_index.at(task.id)).id == task.id, task.id);
    for (const std::string& id : task.reads) require(upstream[task.id].contains(id), id);
    const auto* work = std::get_if<AgentWork>(&task.work);
    require(work == nullptr || dag.agents.contains(work->agent), task.id);
  }
}

// A run that is loaded from the store does what it would have done from the file.
void check_stored_dag(const std::shared_ptr<const Dag>& dag) {
  const RecordBody read = stored_and_read(StateRecord(DefinitionAdopted{dag, dag->params}));
  const Dag& restored = *std::get<DefinitionAdopted>(std::get<StateRecord>(read)).dag;
  require_same(outline_of_dag(restored), outline_of_dag(*dag));
}

void check_given_params(const Dag& dag, const JsonObject& given) {
  const auto params = resolve_params(dag, given);
  if (!params) return require_message(params.error().message);
  require(params->size() == dag.params.size());
  JsonObject as_text;
  for (const auto& [name, value] : *params) {
    const Json& fallback = dag.params.at(name);
    require(fallback.is_null() ? !value.is_null() : json_kind(value) == json_kind(fallback), name);
    as_text[name] = fallback.is_null() ? value : Json(json_to_text(value));
  }
  // --param can give whatever a file can.
  const auto again = resolve_params(dag, as_text);
  require_same(again ? to_json(*again) : again.error().message, to_json(*params));
}

JsonObject checked_params_file(std::string_view bytes) {
  const auto params = parse_params_file(bytes, "params");
  if (!params) {
    require_message(params.error().message);
    require(params.error().message.starts_with("params:"), params.error().message);
    return {};
  }
  const auto again = parse_params_file(to_json(*params), "params");
  require_same(again ? to_json(*again) : again.error().message, to_json(*params));
  return *params;
}

}  // namespace

void fuzz_dag(std::string_view input) {
  const std::string path = input.starts_with("{\n") ? "/dags/d.json" : "/dags/d.yaml";
  FuzzedFiles files;
  for (const char* name : {path.c_str(), "/dags/a.yaml", "/dags/sub/b.yaml"})
    files[name] = take_input_part(input, kInputDivider);
  const IncludeReader read = [&](const std::string& wanted) -> Result<std::string> {
    if (!files.contains(wanted)) return Error{errors::kUsage, "there is no such file"};
    return std::string(files.at(wanted));
  };
  const JsonObject given = input.empty() ? JsonObject() : checked_params_file(input);

  const CompiledDag compiled = compile_dag(files.at(path), path, path, read);
  check_problems(compiled, files);
  if (!compiled.dag) return;
  check_names_resolve(*compiled.dag);
  check_stored_dag(compiled.dag);
  check_given_params(*compiled.dag, given);
}

}  // namespace perdure
