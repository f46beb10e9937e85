#pragma once

#include <tuple>

#include "scheduler/api/backfill.hpp"
#include "scheduler/api/change_log.hpp"
#include "scheduler/api/event_hub.hpp"
#include "scheduler/api/metrics.hpp"
#include "scheduler/api/run_requests.hpp"
#include "scheduler/services/catalog.hpp"
#include "scheduler/services/jobs/children.hpp"
#include "scheduler/services/jobs/concurrency_keys.hpp"
#include "scheduler/services/jobs/expiring_metadata.hpp"
#include "scheduler/services/jobs/sessions.hpp"
#include "scheduler/services/jobs/signals.hpp"
#include "scheduler/services/maintenance/retention.hpp"
#include "scheduler/services/timers.hpp"
#include "scheduler/services/timetable.hpp"
#include "scheduler/services/tokens.hpp"

namespace perdure {

class TriggerServices;

// Builds the parts that serve the API, and joins them to each other. No part and no handler sees the whole.
struct Service : HostMode {
  explicit Service(Runtime& owner);
  // Reads what every request may need. It comes before the loop runs.
  Result<void> load();
  // A daemon's, as it starts. They are stored for the processes that start later.
  void size_queue(std::size_t size);
  void note_env_file(bool has_one);
  // Makes this a daemon's: it rings the store's timers, and does the jobs that other processes have left.
  void keep_time(const std::function<void(const Error&)>& on_error);

  // Those that a handler can ask for, by their types.
  auto parts() {
    return std::tie(static_cast<HostMode&>(*this), runtime, runtime.loop(), reads, files, events, waits,
                    tokens, pools, timetable, maintenance, purger, retention, catalog, metrics, changes,
                    statuses, runs, backfills, signals, *triggers);
  }

  Runtime& runtime;
  RequestReads reads;
  DagFiles files;
  Executor executor;
  CommandRouter commands;
  DryRuns dry_runs;
  EventHub events;
  RunWaits waits;
  Notifier notifier;
  Tokens tokens;
  MetadataTable pools;
  Timetable timetable;
  Timers timers;
  MaintenanceLane maintenance;
  Purger purger;
  Retention retention;
  Catalog catalog;
  Turns turns;
  Jobs jobs;
  Signals signals;
  Children children;
  ConcurrencyKeys concurrency_keys;
  Sessions sessions;
  std::shared_ptr<TriggerServices> triggers;
  UsageBook usage;
  Metrics metrics;
  ChangeLog changes;
  StatusReplies statuses;
  RunRequests runs;
  Backfills backfills;

 private:
  void size_pool(const std::string& name);

  std::optional<MetadataSweeper> sweeper_;
};

}  // namespace perdure
