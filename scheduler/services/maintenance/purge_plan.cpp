#include "scheduler/services/maintenance/purge_plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "journal/files.hpp"
#include "scheduler/runtime/run_summary.hpp"
#include "scheduler/runtime/session_rows.hpp"
#include "scheduler/runtime/trigger_actor.hpp"
#include "scheduler/services/jobs/children.hpp"
#include "scheduler/services/jobs/signal_queue.hpp"
#include "scheduler/services/notify/outbox.hpp"
#include "scheduler/services/triggers/run_endings.hpp"

namespace perdure {
namespace {

constexpr std::size_t kRunsPlannedAtOnce = 128;

// A purge drops a request for approval, but a call that may have run needs an answer first.
Result<void> check_purgeable(const Run& run) {
  if (!run.ending) {
    return Error{
        errors::kConflict,
        fmt::format("run {0} is {1}, and only one that has ended can be purged; `perdure cancel {0}` ends it",
                    run.id, name_of(run.state()))};
  }
  for (const Interrupt& interrupt : run.interrupts) {
    if (interrupt.closing || interrupt.request.kind != InterruptKind::kOutcomeUnknown) continue;
    return Error{
        errors::kConflict,
        fmt::format(
            "run {} has a call that may or may not have run; settle it first with `perdure resolve {}`",
            run.id, interrupt_id(run.id, interrupt.number))};
  }
  return {};
}

// A signal that came early was kept in the store before the run took it.
void add_signal_queues(const Run& run, std::vector<std::string>& prefixes) {
  constexpr std::size_t kMostNamed = 100;
  std::set<std::string> queues;
  for (const EventWait& wait : run.event_waits) {
    if (const auto* signal = wait.began.target.as<SignalWait>())
      queues.insert(rows_of_signals(queue_of(*signal)));
  }
  if (queues.size() > kMostNamed) queues = {std::string(kSignalPrefix)};
  prefixes.insert(prefixes.end(), queues.begin(), queues.end());
}

void add_removals(const Run& run, PurgePlan& plan) {
  constexpr std::size_t kMostNamed = 100;
  constexpr std::size_t kBytesLikeKey = Limits::kMiB / 4;  // A file is read as it is taken away.
  std::vector<std::string>& rows = plan.metadata_rows;
  for (const auto& [hash, size] : run.files) {
    plan.removals.push_back({file_writes(run.id, hash, false), 1 + (size / kBytesLikeKey)});
    if (run.files.size() <= kMostNamed) rows.push_back(file_bytes_key(hash));
  }
  if (run.files.size() > kMostNamed) rows.push_back(file_bytes_key(""));
  for (const Task& task : run.tasks) {
    for (const TaskSession* session = task.session.get(); session != nullptr;
         session = session->earlier.get())
      plan.sessions.insert(session_id_of(run.origin.dag, session->key));
    for (const auto& row : session_rows_of(run, task))
      plan.removals.push_back({{metadata_write(row.first, nullptr)}});
  }
  for (const std::string& session :
       plan.sessions.size() <= kMostNamed ? plan.sessions : std::set{run.origin.dag})
    rows.push_back(session_rows_prefix(session));
}

Result<void> fill_purge_plan(RunReader& reader, PurgePlan& plan) {
  PERDURE_ASSIGN(plan.run, reader.find_whole(plan.run_id));
  Run run(plan.run_id);
  PERDURE_TRY(reader.load_state(run));
  PERDURE_TRY(check_purgeable(run));
  for (const Task& task : run.tasks) {
    if (task.attempts == 0) continue;
    PERDURE_ASSIGN(const auto steps, reader.read_steps(run.id, task.number));
    std::ranges::move(keys_to_keep(run, task, *steps), std::back_inserter(plan.keys));
  }
  plan.metadata_rows = {outbox_prefix(run.id)};
  add_signal_queues(run, plan.metadata_rows);
  add_removals(run, plan);
  if (is_trigger_actor(run.created_by)) plan.metadata_rows.push_back(held_events_prefix(run.origin.dag));
  if (run.origin.parent) plan.parent_job = child_job_row(run);
  // A key's row names the task, and so its item. The list of rows must fit in the purge's
  // commit.
  if (plan.keys.size() >= kPurgeWritesPerCommit) {
    plan.metadata_rows.push_back(holders_prefix(run.origin.dag));
  } else {
    for (const KeptKey& key : plan.keys) plan.metadata_rows.push_back(key.meta);
  }
  return {};
}

}  // namespace

PurgeSweep sweep_of(std::optional<std::string> dag, std::vector<RunState> states, Timestamp ended_before) {
  if (states.empty()) states = {RunState::kSuccess, RunState::kFailed, RunState::kCancelled};
  // No run ends before it is created, so the newer ones need not be looked at.
  return {{.dag = std::move(dag),
           .states = std::move(states),
           .without_purged = true,
           .after = std::pair(ended_before + Duration(1), ""),
           .limit = kRunsPlannedAtOnce},
          ended_before};
}

PurgePlan plan_purge(RunReader& reader, const std::string& run_id) {
  PurgePlan plan{run_id};
  if (const auto filled = fill_purge_plan(reader, plan); !filled) plan.refusal = filled.error();
  return plan;
}

PurgePlan plan_purge_for_session(RunReader& reader, const std::string& run_id) {
  PurgePlan plan = plan_purge(reader, run_id);
  if (plan.refusal || plan.sessions.size() <= 1) return plan;
  plan.refusal =
      Error{errors::kConflict, fmt::format("run {0} has turns in {1} sessions, and a run is purged whole; "
                                           "`perdure purge {0}` takes it out of them all",
                                           run_id, plan.sessions.size())};
  return plan;
}

void complete_plan(const Store& store, const RunReader& reader, PurgePlan& plan) {
  const auto complete = [&]() -> Result<void> {
    PERDURE_ASSIGN(const StoredRun now, reader.find_whole(plan.run_id));
    if (now.head != plan.run.head) return being_changed(plan.run_id);
    if (!plan.parent_job.empty()) {
      PERDURE_ASSIGN(const auto job, store.metadata(plan.parent_job));
      if (job)
        return Error{
            errors::kConflict,
            fmt::format(
                "the parent of run {} has not heard of its end yet; start a daemon, or resume the parent",
                plan.run_id)};
    }
    PERDURE_ASSIGN(const auto endings, store.metadata_from(ending_jobs_prefix(plan.run_id), "", 1));
    if (!endings.empty()) {
      return Error{
          errors::kConflict,
          fmt::format("a trigger has not fired for the end of run {} yet; start a daemon, and try again",
                      plan.run_id)};
    }
    PERDURE_ASSIGN(plan.notifications, read_notifications(store, plan.run_id));
    return {};
  };
  if (const Result<void> done = plan.refusal ? Result<void>() : complete(); !done)
    plan.refusal = done.error();
}

Error being_changed(const std::string& run_id) {
  return {errors::kConflict, fmt::format("run {} is being changed; try again in a moment", run_id)};
}

Result<std::vector<PurgePlan>> plan_next_page(const Store& store, RunReader& reader, PurgeSweep& sweep) {
  PERDURE_ASSIGN(const std::vector<RunSummary> page, store.list(sweep.filter));
  if (page.size() < sweep.filter.limit) {
    sweep.filter.limit = 0;
  } else {
    sweep.filter.after.emplace(page.back().created_at, page.back().id);
  }
  std::vector<PurgePlan> plans;
  for (const RunSummary& listed : page) {
    const std::optional<Timestamp> end = end_of(listed);
    if (!end || *end > sweep.ended_before) continue;
    PurgePlan plan = plan_purge(reader, listed.id);
    // It may have been taken up again since it was listed.
    if (plan.run.summary == listed || (plan.refusal && plan.refusal->type == errors::kStore))
      plans.push_back(std::move(plan));
  }
  return plans;
}

}  // namespace perdure
