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
// Whether a daemon is to carry it on.
bool is_for_daemons(const RunSummary& summary);
std::optional<Timestamp> end_of(const RunSummary& summary);

// What answers any request for a purged run's content.
Error purged_error(const RunSummary& summary);

}  // namespace perdure
