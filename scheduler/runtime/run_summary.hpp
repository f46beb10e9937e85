#pragma once

// What lists know of a run, without its records.

#include "engine/state/run.hpp"
#include "journal/store.hpp"

namespace perdure {

RunSummary summary_of(const Run& run);
RunSummary as_held(RunSummary summary);
RunSummary as_purged(RunSummary summary, Timestamp now);

// Null for one that the summary lacks.
Json detail_of(const RunSummary& summary, std::string_view key);
Driver driver_of(const RunSummary& summary);
bool is_held(const RunSummary& summary);
// Whether it will move on without a person or a signal, given a process.
bool has_work(const RunSummary& summary);
// As in Run.
bool keeps_place(const RunSummary& summary);
bool has_place(const RunSummary& summary);
// Whether a timer, a child run or a concurrency key wakes it, so that no daemon need have it meanwhile.
bool needs_no_owner(const RunSummary& summary);
// Whether a daemon is to take it on.
bool is_for_daemons(const RunSummary& summary);
std::optional<Timestamp> end_of(const RunSummary& summary);

// The runs that are queued or running, or keep a place. Those that had a place under `max_active_runs` come
// first, and then the others by age. It waits for the store.
Result<std::vector<RunSummary>> list_unfinished_runs(const Store& store);

// What answers any request for a purged run's content.
Error purged_error(const RunSummary& summary);

}  // namespace perdure
