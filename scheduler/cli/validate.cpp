#include <fmt/core.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "scheduler/cli/actions.hpp"
#include "scheduler/cli/render.hpp"
#include "scheduler/runtime/dag_file.hpp"

namespace perdure {
namespace {

JsonObject verdict_on(const std::string& file, const CompiledDag& compiled) {
  JsonArray problems;
  for (const Problem& problem : compiled.problems) {
    problems.emplace_back(JsonObject{{"file", problem.file},
                                     {"line", problem.line},
                                     {"column", problem.column},
                                     {"severity", name_of(problem.severity)},
                                     {"message", problem.message}});
  }
  return {{"file", file},
          {"valid", compiled.dag != nullptr},
          {"dag", compiled.dag ? Json(compiled.dag->id) : Json()},
          {"tasks", compiled.dag ? Json(compiled.dag->tasks.size()) : Json()},
          {"problems", std::move(problems)}};
}

}  // namespace

Result<ExitCode> do_validate(Session& session, const Arguments& arguments) {
  std::vector<std::string> files;
  for (const std::string& path : arguments.all("PATH")) {
    const std::vector<std::string> found = dag_files_at(path);
    if (found.empty())
      return Error{errors::kUsage, fmt::format("{} holds no .yaml, .yml or .json file", path)};
    files.insert(files.end(), found.begin(), found.end());
  }
  JsonArray verdicts;
  std::string text;
  std::string faults;
  for (const std::string& file : files) {
    const CompiledDag compiled = load_dag_file(file);
    verdicts.emplace_back(verdict_on(file, compiled));
    for (const Problem& problem : compiled.problems) {
      if (!session.console.json) session.console.note(describe(problem));
    }
    if (const auto dag = valid_dag(compiled); !dag) {
      faults += (faults.empty() ? "" : "\n") + dag.error().message;
    } else {
      text += printable(
          fmt::format("{}: valid: DAG {}, {}\n", file, (*dag)->id, count_of((*dag)->tasks.size(), "task")));
    }
  }
  JsonObject report{{"valid", faults.empty()}, {"files", std::move(verdicts)}};
  if (!faults.empty()) report["error"] = JsonObject{{"type", errors::kInvalidDag}, {"message", faults}};
  session.console.print(report, [&](const Json&, const Terminal&) { return text; });
  return faults.empty() ? ExitCode::kDone : ExitCode::kBadUsage;
}

}  // namespace perdure
