#include <fmt/format.h>

#include <filesystem>

#include "engine/base/text.hpp"
#include "operators/wall_clock.hpp"
#include "scheduler/cli/actions.hpp"
#include "scheduler/cli/render.hpp"
#include "scheduler/http/error_json.hpp"
#include "scheduler/runtime/dag_file.hpp"
#include "scheduler/services/catalog.hpp"
#include "scheduler/services/folder/drop_folders.hpp"
#include "scheduler/views/problems.hpp"
#include "scheduler/views/triggers.hpp"

namespace perdure {
namespace {

std::vector<std::string> next_ticks(const Calendar& calendar) {
  constexpr std::size_t kTicksShown = 3;
  std::vector<std::string> ticks;
  std::optional<Timestamp> tick = wall_clock_now();
  while (calendar.schedule && ticks.size() < kTicksShown && (tick = calendar.next_after(*tick))) {
    ticks.push_back(calendar.zone.format(*tick));
  }
  return ticks;
}

JsonObject verdict_on(const std::string& file, const CompiledDag& compiled) {
  JsonArray problems;
  for (const Problem& problem : compiled.problems) problems.emplace_back(problem_view(problem));
  const std::vector<std::string> ticks =
      compiled.dag ? next_ticks(compiled.dag->calendar) : std::vector<std::string>();
  return {{"file", file},
          {"valid", compiled.dag != nullptr},
          {"dag", compiled.dag ? Json(compiled.dag->id) : Json()},
          {"tasks", compiled.dag ? Json(compiled.dag->tasks.size()) : Json()},
          {"next_ticks", JsonArray(ticks.begin(), ticks.end())},
          {"triggers", compiled.dag ? triggers_view(*compiled.dag) : JsonArray()},
          {"problems", std::move(problems)}};
}

void warn_of_unknown_followed(ScannedFile& file, const ByName<std::string>& dags) {
  if (!file.compiled.dag) return;
  for (const TriggerDef& trigger : triggers_of(*file.compiled.dag)) {
    const auto* source = std::get_if<RunSource>(&trigger.source);
    if (source == nullptr || dags.contains(source->dag)) continue;
    Problem problem{.file = file.path,
                    .message = fmt::format(
                        R"(trigger "{}" follows the DAG {}, which is not in this folder; check its id)",
                        trigger.name, source->dag)};
    problem.severity = Severity::kWarning;
    file.compiled.problems.push_back(std::move(problem));
  }
}

// A folder gives the files that `serve` would take from it.
Result<std::vector<ScannedFile>> files_to_check(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored))
    return std::vector<ScannedFile>{{path, load_dag_file(path)}};
  FolderChange found = FolderScanner(path, {}).scan();
  if (!found.fault.empty()) return Error{errors::kUsage, found.fault};
  if (!found.unreadable.empty()) return Error{errors::kUsage, found.unreadable.front()};
  if (found.changed.empty()) return Error{errors::kUsage, fmt::format("{} holds no DAG file", path)};
  const auto as_typed =
      [&, base = std::filesystem::absolute(path, ignored).lexically_normal()](std::string& file) {
        file = (path / std::filesystem::path(file).lexically_relative(base)).lexically_normal().string();
      };
  refuse_dropped_dags(found.changed, {});
  ByName<std::string> owners;
  for (auto& [file, compiled] : found.changed) {
    as_typed(file);
    for (Problem& problem : compiled.problems) as_typed(problem.file);
    if (!compiled.dag || owners.emplace(compiled.dag->id, file).second) continue;
    compiled.problems.push_back(taken_id_problem(file, compiled.dag->id, owners.at(compiled.dag->id)));
    compiled.dag = nullptr;
  }
  for (ScannedFile& file : found.changed) warn_of_unknown_followed(file, owners);
  return std::move(found.changed);
}

std::string valid_line(const std::string& file, const Dag& dag) {
  const std::vector<std::string> ticks = next_ticks(dag.calendar);
  return printable(fmt::format("{}: valid: DAG {}, {}{}{}\n", file, dag.id,
                               count_of(dag.tasks.size(), "task"),
                               ticks.empty() ? "" : "\n  next ticks: ", fmt::join(ticks, ", "))) +
         render_triggers(triggers_view(dag), "  ");
}

}  // namespace

Result<ExitCode> do_validate(Session& session, const Arguments& arguments) {
  JsonArray verdicts;
  std::string text;
  std::string faults;
  for (const std::string& path : arguments.all("PATH")) {
    PERDURE_ASSIGN(const std::vector<ScannedFile> files, files_to_check(path));
    for (const auto& [file, compiled] : files) {
      verdicts.emplace_back(verdict_on(file, compiled));
      for (const Problem& problem : compiled.problems) {
        if (!session.console.json) session.console.note(describe(problem));
      }
      if (const auto dag = valid_dag(compiled)) {
        text += valid_line(file, **dag);
      } else {
        faults += (faults.empty() ? "" : "\n") + dag.error().message;
      }
    }
  }
  JsonObject report{{"valid", faults.empty()}, {"files", std::move(verdicts)}};
  if (!faults.empty()) report["error"] = json_of_error({errors::kInvalidDag, faults});
  session.console.print(report, [&](const Json&, const Terminal&) { return text; });
  return faults.empty() ? ExitCode::kDone : ExitCode::kBadUsage;
}

}  // namespace perdure
