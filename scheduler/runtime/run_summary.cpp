#include "scheduler/runtime/run_summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <iterator>

#include "scheduler/runtime/trigger_actor.hpp"

namespace perdure {
namespace {

JsonObject details_of(const RunSummary& summary) {
  auto details = parse_json(summary.details);
  return details && details->is_object() ? std::move(details->get_object()) : JsonObject();
}

void set_detail(RunSummary& summary, std::string_view key, Json value) {
  JsonObject details = details_of(summary);
  details[key] = std::move(value);
  summary.details = to_json(details);
}

}  // namespace

RunSummary summary_of(const Run& run) {
  JsonObject details{{"date", run.origin.date}, {"scheduled_at", format_timestamp(run.origin.scheduled_at)}};
  if (run.origin.driver != Driver::kDag) details["driver"] = name_of(run.origin.driver);
  if (run.started_at) details["started_at"] = format_timestamp(*run.started_at);
  if (run.ended_at) details["ended_at"] = format_timestamp(*run.ended_at);
  if (run.held) details["held"] = true;
  if (run.waiting && run.is_in_progress()) details["in_progress"] = true;
  if (run.keeps_place()) details["keeps_place"] = true;
  if (run.lacks_place) details["lacks_place"] = true;
  if (run.awaits_key()) details["awaits_key"] = true;
  if (const auto& fork = run.origin.fork)
    details["fork"] = fork->sources.empty() ? "" : fork->sources.front();
  if (run.origin.parent) details["parent"] = run.origin.parent->run_id;
  if (is_trigger_actor(run.created_by)) details["trigger"] = run.created_by;
  return {run.id, run.origin.dag, run.created_at, run.state(), run.open_interrupts, to_json(details)};
}

RunSummary as_held(RunSummary summary) {
  set_detail(summary, "held", true);
  return summary;
}

RunSummary as_purged(RunSummary summary, Timestamp now) {
  summary.purged = true;
  summary.open_interrupts = 0;
  set_detail(summary, "purged_at", Json(format_timestamp(now)));
  return summary;
}

Json detail_of(const RunSummary& summary, std::string_view key) { return details_of(summary)[key]; }

Driver driver_of(const RunSummary& summary) {
  return from_name<Driver>(json_to_text(detail_of(summary, "driver"))).value_or(Driver::kDag);
}

bool is_held(const RunSummary& summary) { return !summary.purged && detail_of(summary, "held") == true; }

bool has_work(const RunSummary& summary) {
  return !has_ended(summary.state) && !is_held(summary) &&
         (summary.state != RunState::kWaiting || detail_of(summary, "in_progress") == true);
}

bool keeps_place(const RunSummary& summary) {
  return summary.state == RunState::kWaiting && detail_of(summary, "keeps_place") == true;
}

bool has_place(const RunSummary& summary) {
  return (summary.state == RunState::kRunning || keeps_place(summary)) &&
         detail_of(summary, "lacks_place") != true;
}

bool needs_no_owner(const RunSummary& summary) {
  return summary.state == RunState::kWaiting ? !keeps_place(summary)
                                             : detail_of(summary, "awaits_key") == true;
}

bool is_for_daemons(const RunSummary& summary) {
  return has_work(summary) && !needs_no_owner(summary) && driver_of(summary) == Driver::kDag;
}

std::optional<Timestamp> end_of(const RunSummary& summary) {
  const auto time = parse_timestamp(json_to_text(detail_of(summary, "ended_at")));
  return time ? std::optional(*time) : std::nullopt;
}

Result<std::vector<RunSummary>> list_unfinished_runs(const Store& store) {
  std::vector<RunSummary> runs;
  PERDURE_ASSIGN(const auto placed, store.metadata_under(kPlacedPrefix));
  for (const auto& row : placed) {
    PERDURE_ASSIGN(std::optional<StoredRun> run,
                   store.find(std::string_view(row.first).substr(kPlacedPrefix.size())));
    if (run && keeps_place(run->summary)) runs.push_back(std::move(run->summary));
  }
  for (const RunState state : {RunState::kRunning, RunState::kQueued}) {
    PERDURE_ASSIGN(const std::vector<RunSummary> newest_first, store.list({.states = {state}}));
    runs.insert(runs.end(), newest_first.rbegin(), newest_first.rend());
  }
  std::vector<RunSummary> others;
  std::ranges::remove_copy_if(runs, std::back_inserter(others), has_place);
  std::erase_if(runs, std::not_fn(has_place));
  std::ranges::move(others, std::back_inserter(runs));
  return runs;
}

Error purged_error(const RunSummary& summary) {
  return {
      errors::kPurged,
      fmt::format("run {} ended as {} and was purged at {}, so its content is gone and its id stays taken; "
                  "to do its work anew, start a run with another id",
                  summary.id, name_of(summary.state), json_to_text(detail_of(summary, "purged_at")))};
}

}  // namespace perdure
