// The routes of `usage` and `budgets`.

#include <algorithm>

#include "engine/replay/limits.hpp"
#include "engine/state/task_scope.hpp"
#include "scheduler/api/handlers.hpp"
#include "scheduler/api/run_filter.hpp"
#include "scheduler/commands/request_reads.hpp"
#include "scheduler/runtime/limit_claims.hpp"
#include "scheduler/services/usage_book.hpp"
#include "scheduler/views/json_values.hpp"

namespace perdure {
namespace {

constexpr std::array kUsageGroups{std::pair("day", &UsageKey::day), std::pair("dag", &UsageKey::dag),
                                  std::pair("model", &UsageKey::model)};

JsonObject counts_view(const Usage& usage) {
  JsonObject view = json_of_usage(usage).as_object();
  view.erase("tool_calls");
  return view;
}

JsonObject usage_view(const UsageTable& table, const std::vector<std::string>& by,
                      const std::optional<std::string>& dag) {
  const auto is_kept = [&](const char* group) { return std::ranges::count(by, group) > 0; };
  UsageTable grouped;
  Usage total;
  for (const auto& [key, usage] : table) {
    if (dag && *dag != key.dag) continue;
    UsageKey kept;
    for (const auto& [group, member] : kUsageGroups) {
      if (is_kept(group)) kept.*member = key.*member;
    }
    grouped[kept] += usage;
    total += usage;
  }
  JsonArray rows;
  for (const auto& [key, usage] : grouped) {
    JsonObject row;
    for (const auto& [group, member] : kUsageGroups) {
      if (is_kept(group)) row[group] = key.*member;
    }
    for (const auto& count : counts_view(usage)) row.insert(count);
    rows.emplace_back(std::move(row));
  }
  return {{"usage", std::move(rows)}, {"total", counts_view(total)}};
}

// Its row has only a digest of the key, which is a run's content. So it is null once that run is purged.
Json key_of_budget(RunReader& reader, const BudgetRow& row) {
  Run run(row.run_id);
  if (!reader.find_whole(run.id) || !reader.load_state(run)) return nullptr;
  const ByName<BudgetDef>& budgets = run.definitions.back().dag->budgets;
  const auto budget = budgets.find(row.name);
  if (budget == budgets.end()) return nullptr;
  const Result<std::string> key = budget_key_of(budget->second, RunScope(run));
  return key ? json_or_null(*key) : Json();
}

Result<JsonObject> budgets_view(const Store& store, RunReader& reader, std::string from, std::size_t limit,
                                Timestamp now) {
  JsonArray budgets;
  while (true) {
    PERDURE_ASSIGN(const auto page, store.metadata_from(kBudgetPrefix, from, Limits::kLargestPage));
    for (const auto& [name, text] : page) {
      from = name.substr(kBudgetPrefix.size());
      const auto stored = parse_json(text);
      const BudgetRow row = read_budget_row(stored ? *stored : Json());
      if (row.until <= now) continue;
      if (budgets.size() == limit) return JsonObject{{"budgets", std::move(budgets)}, {"next_cursor", from}};
      budgets.emplace_back(JsonObject{{"name", row.name},
                                      {"dag", json_or_null(row.dag)},
                                      {"key", key_of_budget(reader, row)},
                                      {"per", row.per},
                                      {"cost", amount_of(row.limit)},
                                      {"spent", amount_of(row.spent)},
                                      {"reserved", amount_of(row.reserved)},
                                      {"until", format_timestamp(row.until)}});
    }
    if (page.size() < Limits::kLargestPage)
      return JsonObject{{"budgets", std::move(budgets)}, {"next_cursor", nullptr}};
    from += '\0';
  }
}

}  // namespace

Result<void> get_usage(Exchange& exchange, const EventLoop& loop, RequestReads& reads) {
  Inputs& inputs = exchange.inputs;
  const std::string since = inputs.text("since").value_or("30d");
  const std::vector<std::string> by = inputs.texts("by").value_or(std::vector<std::string>{"dag", "model"});
  const std::optional<std::string> dag = inputs.text("dag");
  PERDURE_TRY(inputs.finish());
  PERDURE_ASSIGN(const Timestamp start, moment_of("since", since, loop.now()));
  const auto is_group = [](const std::string& name) {
    return std::ranges::any_of(kUsageGroups, [&](const auto& group) { return name == group.first; });
  };
  if (!std::ranges::all_of(by, is_group))
    return Error{errors::kUsage, R"("by" takes any of dag, model and day)"};
  const auto read = [&store = reads.store(), day = format_date(start), by,
                     dag](RunReader& /*reader*/) -> Result<std::string> {
    PERDURE_ASSIGN(const UsageTable table, read_usage(store, day));
    JsonObject view = usage_view(table, by, dag);
    view["since"] = day;
    return to_json(std::move(view));
  };
  reads.request("usage", read,
                [reply = exchange.reply](Result<std::string> text) { reply.send_read(std::move(text)); });
  return {};
}

Result<void> list_budgets(Exchange& exchange, const EventLoop& loop, RequestReads& reads) {
  const std::string cursor = exchange.inputs.text("cursor").value_or("");
  PERDURE_ASSIGN(const std::size_t limit, take_limit(exchange.inputs));
  PERDURE_TRY(exchange.inputs.finish());
  const auto read = [&store = reads.store(), cursor, limit,
                     now = loop.now()](RunReader& reader) -> Result<std::string> {
    PERDURE_ASSIGN(JsonObject view, budgets_view(store, reader, cursor, limit, now));
    return to_json(std::move(view));
  };
  reads.request("usage", read,
                [reply = exchange.reply](Result<std::string> text) { reply.send_read(std::move(text)); });
  return {};
}

}  // namespace perdure
