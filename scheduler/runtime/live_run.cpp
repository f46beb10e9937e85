#include "scheduler/runtime/live_run.hpp"

namespace perdure {

RunSummary summary_of(const Run& run) {
  JsonObject details{{"date", run.origin.date}, {"scheduled_at", format_timestamp(run.origin.scheduled_at)}};
  if (run.started_at) details["started_at"] = format_timestamp(*run.started_at);
  if (run.ended_at) details["ended_at"] = format_timestamp(*run.ended_at);
  return {run.id, run.origin.dag, run.created_at, run.state(), run.open_interrupts, to_json(details)};
}

}  // namespace perdure
