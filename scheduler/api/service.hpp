#pragma once

#include "scheduler/api/event_hub.hpp"
#include "scheduler/api/exchange.hpp"
#include "scheduler/api/metrics.hpp"
#include "scheduler/api/run_waits.hpp"
#include "scheduler/runtime/runtime.hpp"
#include "scheduler/runtime/side_reader.hpp"
#include "scheduler/services/catalog.hpp"
#include "scheduler/services/changes.hpp"
#include "scheduler/services/expiries.hpp"
#include "scheduler/services/maintenance/retention.hpp"
#include "scheduler/services/notify/notifier.hpp"
#include "scheduler/services/timetable.hpp"
#include "scheduler/services/tokens.hpp"
#include "scheduler/views/status.hpp"

namespace perdure {

// What the API's handlers work with.
struct Service {
  explicit Service(Runtime& owner);
  // Reads what every request may need. It must succeed before the first.
  Result<void> load();
  // In a shared store it also binds the commands that start later.
  Result<void> size_queue(std::size_t size);

  // Sends the reply once everything that it could show is on disk.
  void reply(const Exchange& exchange, const Json& body, int status = 200);
  // Replies with what `read` returns, calling it once the store has caught up with the runs in memory.
  void reply_from_store(const Exchange& exchange, std::function<Result<Json>()> read);
  // The same for a read whose cost grows with the run. It may use nothing but its reader. If `stands` then
  // returns false, it has replied in its place.
  void reply_from_side(const Exchange& exchange, std::function<Result<Json>(RunReader&)> read,
                       std::function<bool()> stands = {});
  JsonObject status_of(const Run& run, const StatusScope& scope = {}) const;
  // Replies with the run's status and `more`, as soon as it is not active or `wait` has passed.
  void reply_with_status(const Exchange& exchange, const Run& run, Duration wait, int status = 200,
                         JsonObject more = {}, StatusScope scope = {});
  // The same for a run that is active, wherever that is.
  void reply_after_wait(const Exchange& exchange, const std::string& run_id, Duration wait, int status,
                        JsonObject more, StatusScope scope);
  // For a token that has been revoked.
  void turn_away(std::string_view token);

  // If any of the tasks is running: stops them, then calls `again`, since they may end otherwise than was
  // planned for, and refuses the request if that fails.
  bool must_stop_first(const Exchange& exchange, LiveRun& live, std::vector<Task*> tasks,
                       std::function<Result<void>()> again);
  // Keeps a record of a change that belongs to no run's journal.
  void note_change(const Exchange& exchange, std::string_view action, std::string_view subject);

  Runtime& runtime;
  EventHub events;
  RunWaits waits;
  Notifier notifier;
  Metrics metrics;
  Tokens tokens;
  CellTable pools;
  Timetable timetable;
  Expiries expiries;
  MaintenanceLane upkeep;
  Purger purger;
  Retention retention;
  Catalog catalog;
  bool is_daemon = false;
  SideReader* side_reader = nullptr;  // Without one, all is read on the loop.
  std::size_t queue_size = Limits::kUnfinishedRuns;
  // False in a process that holds the store only to read it, or is about to let it go.
  bool takes_work = true;
  std::uint64_t changes_noted = 0;

 private:
  void size_pool(const std::string& name);
};

std::string changed_file_warning(const Run& run);

}  // namespace perdure
