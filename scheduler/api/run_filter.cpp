#include "scheduler/api/run_filter.hpp"

#include <fmt/format.h>

#include <charconv>

#include "engine/base/text.hpp"

namespace perdure {

Result<RunFilter> take_run_filter(Inputs& inputs, Timestamp now) {
  RunFilter filter{.dag = inputs.text("dag")};
  for (const std::string& name : inputs.texts("state").value_or(std::vector<std::string>())) {
    const auto state = from_name<RunState>(name);
    if (!state) {
      return Error{errors::kUsage, fmt::format("\"{}\" is not a state of a run; they are {}",
                                               abbreviate(name, 60), fmt::join(names_of(RunState{}), ", "))};
    }
    filter.states.push_back(*state);
  }
  const std::optional<std::string> since = inputs.text("since");
  if (!since) return filter;
  if (const auto time = parse_timestamp(*since)) {
    filter.since = *time;
  } else if (const auto ago = parse_duration(*since)) {
    filter.since = std::max(Timestamp(), now - *ago);
  } else {
    return Error{errors::kUsage, fmt::format("since: {}, or as a duration like 12h", time.error().message)};
  }
  return filter;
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
