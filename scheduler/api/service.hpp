#pragma once

#include "scheduler/api/event_hub.hpp"
#include "scheduler/api/exchange.hpp"
#include "scheduler/runtime/runtime.hpp"

namespace perdure {

// What the API's handlers work with.
struct Service {
  explicit Service(Runtime& owner) : runtime(owner) { runtime.observe(events); }

  // Sends the reply once everything that it could show is on disk.
  void reply(const Exchange& exchange, const Json& body, int status = 200);
  // Replies with what `read` returns, calling it once the store has caught up with the runs in memory.
  void reply_from_store(const Exchange& exchange, std::function<Result<Json>()> read);
  JsonObject status_of(const LiveRun& live) const;
  // Whether this process is carrying the run on.
  bool is_active(std::string_view run_id) const;

  Runtime& runtime;
  EventHub events;
  bool is_daemon = false;
  // False in a process that holds the store only to read it, or is about to let it go.
  bool takes_work = true;
};

std::string changed_file_warning(const Run& run);

// A handler replies, now or later, or returns the error to refuse with.
using Handler = Result<void> (*)(Service&, Exchange&);

Result<void> get_health(Service& service, Exchange& exchange);
Result<void> get_events(Service& service, Exchange& exchange);

Result<void> list_runs(Service& service, Exchange& exchange);
Result<void> get_run(Service& service, Exchange& exchange);
Result<void> get_journal(Service& service, Exchange& exchange);
Result<void> get_logs(Service& service, Exchange& exchange);
Result<void> list_interrupts(Service& service, Exchange& exchange);

Result<void> post_run(Service& service, Exchange& exchange);
Result<void> post_resume(Service& service, Exchange& exchange);
Result<void> post_retry(Service& service, Exchange& exchange);
Result<void> post_clear(Service& service, Exchange& exchange);
Result<void> post_resolve(Service& service, Exchange& exchange);

}  // namespace perdure
