#include "scheduler/api/run_filter.hpp"

#include <fmt/format.h>

#include <charconv>

#include "engine/base/text.hpp"

namespace perdure {

Result<std::vector<RunState>> take_states(Inputs& inputs) {
  std::vector<RunState> states;
  for (const std::string& name : inputs.texts("state").value_or(std::vector<std::string>())) {
    const auto state = from_name<RunState>(name);
    if (!state) {
      return Error{errors::kUsage, fmt::format("\"{}\" is not a state of a run; they are {}",
                                               abbreviate(name, 60), fmt::join(names_of(RunState{}), ", "))};
    }
    states.push_back(*state);
  }
  return states;
}

Result<Timestamp> moment_of(std::string_view name, const std::string& text, Timestamp now) {
  const auto time = parse_timestamp(text);
  if (time) return *time;
  if (const auto ago = parse_duration(text)) return std::max(Timestamp(), now - *ago);
  return Error{errors::kUsage, fmt::format("{}: {}, or as a duration like 12h", name, time.error().message)};
}

Result<RunFilter> take_run_filter(Inputs& inputs, Timestamp now) {
  RunFilter filter{.dag = inputs.text("dag")};
  PERDURE_ASSIGN(filter.states, take_states(inputs));
  if (const std::optional<std::string> since = inputs.text("since")) {
    PERDURE_ASSIGN(filter.since, moment_of("since", *since, now));
  }
  return filter;
}

Result<void> check_has_runs(const Store& store, const std::string& dag) {
  PERDURE_ASSIGN(const auto counts, store.count(dag));
  if (!counts.empty()) return {};
  return Error{errors::kNotFound, fmt::format("no run is of a DAG \"{}\"; `perdure runs` lists them",
                                              abbreviate(dag, Limits::kNameBytes))};
}

Result<std::size_t> take_limit(Inputs& inputs) {
  const std::size_t limit = inputs.number("limit").value_or(Limits::kDefaultPage);
  if (limit >= 1 && limit <= Limits::kLargestPage) return limit;
  return Error{errors::kUsage, fmt::format("limit must be from 1 to {}", Limits::kLargestPage)};
}

Result<void> take_page(Inputs& inputs, RunFilter& filter) {
  PERDURE_ASSIGN(filter.limit, take_limit(inputs));
  const std::optional<std::string> cursor = inputs.text("cursor");
  if (!cursor) return {};
  const std::string_view text = *cursor;
  Duration::rep created = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), created);
  if (error != std::errc() || end == text.end() || *end != '_') {
    return Error{errors::kUsage, "cursor must be a `next_cursor` from an earlier page"};
  }
  filter.after.emplace(Timestamp(Duration(created)), std::string(end + 1, text.end()));
  return {};
}

Result<RunPage> read_page(const Store& store, RunFilter filter) {
  ++filter.limit;
  RunPage page;
  PERDURE_ASSIGN(page.runs, store.list(filter));
  if (page.runs.size() < filter.limit) return page;
  page.runs.pop_back();
  page.next_cursor =
      fmt::format("{}_{}", page.runs.back().created_at.time_since_epoch().count(), page.runs.back().id);
  return page;
}

}  // namespace perdure
