#include "scheduler/cli/chosen_runs.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "scheduler/cli/options.hpp"
#include "scheduler/runtime/dag_file.hpp"

namespace perdure {

Result<std::vector<std::string>> chosen_runs(Session& session, const Arguments& arguments,
                                             std::string_view command, const std::string& dag) {
  StringPairs filters = query_of(arguments, {"dag", "state", "since"});
  PERDURE_ASSIGN(const auto limit, number_option(arguments, "--limit"));
  if (arguments.has("RUN") == (limit || !filters.empty())) {
    return Error{errors::kUsage,
                 fmt::format("{} takes runs, or in their place --dag, --state, --since or --limit", command)};
  }
  if (arguments.has("RUN")) return arguments.all("RUN");
  if (!arguments.has("--dag") && !dag.empty()) filters.emplace_back("dag", dag);
  const std::size_t most = limit ? *limit : SIZE_MAX;
  std::vector<std::string> runs;
  for (StringPairs query = filters; runs.size() < most;) {
    Json page;
    PERDURE_ASSIGN(const JsonArray listed, session.get_all("runs", query, Limits::kLargestPage, page));
    for (const Json& run : listed) {
      if (runs.size() < most && field(run, "purged_at").is_null() && field(run, "fork").is_null() &&
          field(run, "driver").is_null())
        runs.emplace_back(json_text(run, "run_id"));
    }
    if (field(page, "next_cursor").is_null()) break;
    query = filters;
    query.emplace_back("cursor", json_text(page, "next_cursor"));
  }
  std::ranges::reverse(runs);
  if (!runs.empty()) return runs;
  // That must not pass for runs of which none has changed.
  return Error{
      errors::kNotFound,
      fmt::format("no run{} matches, so there is nothing to {}; `perdure runs` lists them",
                  dag.empty() || arguments.has("--dag") ? "" : " of the file's DAG, " + dag + ",", command)};
}

Result<std::shared_ptr<const Dag>> file_to_try(const Session& session, const Arguments& arguments) {
  const std::optional<std::string> path = arguments.one("--file");
  if (!path) return std::shared_ptr<const Dag>();
  const CompiledDag compiled = load_dag_file(*path);
  PERDURE_TRY(valid_dag(compiled));
  for (const Problem& warning : compiled.problems) session.console.note(describe(warning));
  return compiled.dag;
}

}  // namespace perdure
