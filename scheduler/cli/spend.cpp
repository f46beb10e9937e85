// `usage` and `budgets`.

#include <fmt/core.h>

#include "scheduler/cli/actions.hpp"
#include "scheduler/cli/render.hpp"

namespace perdure {
namespace {

using UsageColumn = std::pair<const char*, const char*>;

std::string render_usage(const Json& report, const Terminal& terminal) {
  const JsonArray& usage = items(report, "usage");
  if (usage.empty()) return fmt::format("No model has answered since {} (UTC).\n", cell(report, "since"));
  std::vector<UsageColumn> columns;
  for (const UsageColumn& column : {UsageColumn("DAY", "day"),
                                    {"DAG", "dag"},
                                    {"MODEL", "model"},
                                    {"CALLS", "model_calls"},
                                    {"INPUT", "input_tokens"},
                                    {"CACHED", "cached_tokens"},
                                    {"OUTPUT", "output_tokens"},
                                    {"COST", "cost"}}) {
    if (json_member(usage.front(), column.second) != nullptr) columns.push_back(column);
  }
  std::vector<std::vector<std::string>> rows(1);
  for (const UsageColumn& column : columns) rows.front().emplace_back(column.first);
  const auto add = [&](const Json& counts) {
    std::vector<std::string>& row = rows.emplace_back();
    for (const UsageColumn& column : columns) row.push_back(cell(counts, column.second));
  };
  for (const Json& counts : usage) add(counts);
  if (usage.size() > 1) {
    add(field(report, "total"));
    rows.back().front() = "total";
  }
  return fmt::format("Since {} (UTC)\n\n{}", cell(report, "since"), terminal.table(rows));
}

std::string render_budgets(const Json& budgets, const Terminal& terminal) {
  std::vector<std::vector<std::string>> rows{
      {"BUDGET", "DAG", "KEY", "SPENT", "RESERVED", "OF", "PER", "UNTIL (UTC)"}};
  for (const Json& budget : budgets.get_array()) {
    rows.push_back({cell(budget, "name"), field(budget, "dag").is_null() ? "(shared)" : cell(budget, "dag"),
                    cell(budget, "key"), cell(budget, "spent"), cell(budget, "reserved"),
                    cell(budget, "cost"), cell(budget, "per"), time_cell(budget, "until")});
  }
  return rows.size() == 1 ? "No budget has been used in its present period.\n" : terminal.table(rows);
}

}  // namespace

Result<ExitCode> do_usage(Session& session, const Arguments& arguments) {
  PERDURE_ASSIGN(const Json report, session.get({"usage"}, query_of(arguments, {"since", "by", "dag"})));
  return show_reply(session, report, render_usage);
}

Result<ExitCode> do_budgets(Session& session, const Arguments& arguments) {
  PERDURE_ASSIGN(const auto limit, number_option(arguments, "--limit"));
  Json page;
  PERDURE_ASSIGN(const JsonArray budgets, session.get_all("budgets", query_of(arguments, {"cursor"}),
                                                          limit.value_or(Limits::kDefaultPage), page));
  show_reply(session, budgets, render_budgets);
  note_next_page(session.console, page);
  return ExitCode::kDone;
}

}  // namespace perdure
