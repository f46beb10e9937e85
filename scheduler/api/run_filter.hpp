#pragma once

#include "journal/store.hpp"
#include "scheduler/api/exchange.hpp"

namespace perdure {

// Takes `dag`, `state` and `since`. `since` is a time, a date, or a duration before `now`.
Result<RunFilter> take_run_filter(Inputs& inputs, Timestamp now);
// Takes `limit`.
Result<std::size_t> take_limit(Inputs& inputs);
// Takes `limit` and `cursor`.
Result<void> take_page(Inputs& inputs, RunFilter& filter);

struct RunPage {
  std::vector<RunSummary> runs;
  Json next_cursor;  // Null on the last page.
};
Result<RunPage> read_page(const Store& store, RunFilter filter);

Result<std::vector<RunState>> take_states(Inputs& inputs);
// A date, a time, or a duration before now.
Result<Timestamp> moment_of(std::string_view name, const std::string& text, Timestamp now);
// A misspelt name must not look like a DAG with nothing to do.
Result<void> check_has_runs(const Store& store, const std::string& dag);

}  // namespace perdure
