#pragma once

// What a purge must know of a run before its content goes. Any thread may find that out.

#include <set>

#include "scheduler/runtime/key_holders.hpp"
#include "scheduler/runtime/run_reader.hpp"
#include "scheduler/services/notify/notification.hpp"

namespace perdure {

// Writes that go in one commit, and may be repeated.
struct PurgeRemoval {
  std::vector<Write> writes;
  std::size_t weight = 1;  // In keys.
};

struct PurgePlan {
  std::string run_id;
  StoredRun run;  // The plan holds only while the run has this head.
  std::optional<Error> refusal;
  std::vector<KeptKey> keys;
  std::vector<PurgeRemoval> removals;  // Of its files, and its turns in sessions.
  std::set<std::string> sessions;
  std::vector<Notification> notifications;
  std::string parent_job;                  // Of a child run: the metadata key that must be absent.
  std::vector<std::string> metadata_rows;  // For Append::purged_metadata.
};

// Runs and keys, together.
inline constexpr std::size_t kPurgeWritesPerCommit = 500;

// The runs that have ended before a time, and still have their content.
struct PurgeSweep {
  RunFilter filter;
  Timestamp ended_before;
};
PurgeSweep sweep_of(std::optional<std::string> dag, std::vector<RunState> states, Timestamp ended_before);

PurgePlan plan_purge(RunReader& reader, const std::string& run_id);
// Refuses a run that has turns in another session too, since those would go with it.
PurgePlan plan_purge_for_session(RunReader& reader, const std::string& run_id);
// Refuses the plan if the run's head has moved since it was made. Otherwise adds the run's notifications.
void complete_plan(const Store& store, const RunReader& reader, PurgePlan& plan);
Error being_changed(const std::string& run_id);
// Plans for the next page of runs, and moves the sweep past it. Once that was the last, its limit is 0.
Result<std::vector<PurgePlan>> plan_next_page(const Store& store, RunReader& reader, PurgeSweep& sweep);

}  // namespace perdure
