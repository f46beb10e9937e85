#pragma once

// One function for each route in router.cpp. It replies, now or later, or returns the error to refuse with.

#include "engine/commands/reopen.hpp"
#include "scheduler/api/service.hpp"

namespace perdure {

using Handler = Result<void> (*)(Service&, Exchange&);

// monitoring.cpp
Result<void> get_health(Service& service, Exchange& exchange);
Result<void> get_metrics(Service& service, Exchange& exchange);
Result<void> get_openapi(Service& service, Exchange& exchange);
Result<void> get_events(Service& service, Exchange& exchange);
ApiResponse health_response(const Service& service, bool is_local);

// reading.cpp
Result<void> list_runs(Service& service, Exchange& exchange);
Result<void> get_run(Service& service, Exchange& exchange);
Result<void> get_journal(Service& service, Exchange& exchange);
Result<void> get_logs(Service& service, Exchange& exchange);
Result<void> get_interrupt(Service& service, Exchange& exchange);
Result<void> list_interrupts(Service& service, Exchange& exchange);

// starting.cpp
Result<void> post_run(Service& service, Exchange& exchange);
Result<void> post_resume(Service& service, Exchange& exchange);
// {"path", "content"} with the file's text, or {"path", "document"} with its value.
Result<std::shared_ptr<const Dag>> submitted_dag(RunReader& reader, const Json& file);
// Refuses a program's run, without taking it over.
Result<void> check_has_file(Service& service, std::string_view run_id, std::string_view advice);

// answering.cpp
Result<void> post_approve(Service& service, Exchange& exchange);
Result<void> post_reject(Service& service, Exchange& exchange);
Result<void> post_resolve(Service& service, Exchange& exchange);

// reopening.cpp
Result<void> post_retry(Service& service, Exchange& exchange);
Result<void> post_clear(Service& service, Exchange& exchange);
// A copy of the run for a dry run, as taking it over would leave it.
Result<std::unique_ptr<Run>> copy_for_dry_run(Runtime& runtime, const std::string& run_id);
// What a clear takes. A file that has been moved within the DAG folder is found by its id.
Result<std::shared_ptr<const Dag>> file_as_it_is_now(Service& service, const Run& run);
// A checked plan, with the steps that it needs loaded.
Result<ReopenPlan> prepare_reopen(Runtime& runtime, Run& run, ReopenRequest request);

// overruling.cpp
Result<void> post_cancel(Service& service, Exchange& exchange);
Result<void> post_mark(Service& service, Exchange& exchange);

// dags.cpp and backfill.cpp
Result<void> list_dags(Service& service, Exchange& exchange);
Result<void> get_dag(Service& service, Exchange& exchange);
Result<void> post_pause(Service& service, Exchange& exchange);
Result<void> post_unpause(Service& service, Exchange& exchange);
Result<void> post_backfill(Service& service, Exchange& exchange);

// auditing.cpp
Result<void> get_export(Service& service, Exchange& exchange);
Result<void> get_verify(Service& service, Exchange& exchange);

// upkeep.cpp
Result<void> post_purge(Service& service, Exchange& exchange);
Result<void> post_backup(Service& service, Exchange& exchange);

// settings.cpp
Result<void> list_pools(Service& service, Exchange& exchange);
Result<void> post_pool(Service& service, Exchange& exchange);
Result<void> get_caller(Service& service, Exchange& exchange);
Result<void> list_tokens(Service& service, Exchange& exchange);
Result<void> post_token(Service& service, Exchange& exchange);
Result<void> post_revoke(Service& service, Exchange& exchange);
Result<void> list_changes(Service& service, Exchange& exchange);

}  // namespace perdure
