#include "scheduler/runtime/live_run.hpp"

namespace perdure {

RunSummary summary_of(const Run& run) {
  JsonObject details{{"date", run.origin.date}, {"scheduled_at", format_timestamp(run.origin.scheduled_at)}};
  if (run.origin.driver != Driver::kDag) details["driver"] = name_of(run.origin.driver);
  if (run.started_at) details["started_at"] = format_timestamp(*run.started_at);
  if (run.ended_at) details["ended_at"] = format_timestamp(*run.ended_at);
  return {run.id, run.origin.dag, run.created_at, run.state(), run.open_interrupts, to_json(details)};
}

Driver driver_of(const RunSummary& summary) {
  const auto details = parse_json(summary.details);
  return from_name<Driver>(details ? json_text(*details, "driver") : "").value_or(Driver::kDag);
}

}  // namespace perdure
