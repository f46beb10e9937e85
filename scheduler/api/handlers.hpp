#pragma once

// One function for each route in router.cpp. It parses its request, and replies now or later, or returns the
// error to refuse with. After the exchange it names the parts of the Service that it uses, and gets those.

#include "scheduler/api/exchange.hpp"

namespace perdure {

class Backfills;
class Catalog;
class MetadataTable;
class ChangeLog;
class DagFiles;
class EventHub;
class EventLoop;
class MaintenanceLane;
class Metrics;
class Purger;
class RequestReads;
class Retention;
class RunRequests;
class RunWaits;
class Runtime;
class Signals;
class StatusReplies;
class Timetable;
class Tokens;
class TriggerServices;
struct HostMode;

// monitoring.cpp
Result<void> get_health(Exchange& exchange, const Runtime& runtime, const HostMode& mode);
Result<void> get_metrics(Exchange& exchange, const Metrics& metrics, Runtime& runtime, RequestReads& reads);
Result<void> get_openapi(Exchange& exchange);
Result<void> get_events(Exchange& exchange, EventHub& events);
ApiResponse health_response(const Runtime& runtime, const HostMode& mode, bool is_local);

// reading.cpp
Result<void> list_runs(Exchange& exchange, const Runtime& runtime, RequestReads& reads);
Result<void> get_run(Exchange& exchange, StatusReplies& statuses);
Result<void> get_journal(Exchange& exchange, RequestReads& reads);
Result<void> get_logs(Exchange& exchange, const Runtime& runtime, RequestReads& reads);
Result<void> get_interrupt(Exchange& exchange, RequestReads& reads);
Result<void> list_interrupts(Exchange& exchange, RequestReads& reads);

// run_commands.cpp
Result<void> post_run(Exchange& exchange, const RunRequests& runs, const DagFiles& files,
                      const HostMode& mode);
Result<void> post_resume(Exchange& exchange, const RunRequests& runs);
Result<void> post_cancel(Exchange& exchange, const RunRequests& runs);
Result<void> post_undo(Exchange& exchange, const RunRequests& runs);
Result<void> post_retry(Exchange& exchange, const RunRequests& runs);
Result<void> post_clear(Exchange& exchange, const RunRequests& runs);
Result<void> post_mark(Exchange& exchange, const RunRequests& runs);
Result<void> post_tell(Exchange& exchange, const RunRequests& runs);
Result<void> post_approve(Exchange& exchange, const RunRequests& runs, const Tokens& tokens);
Result<void> post_reject(Exchange& exchange, const RunRequests& runs, const Tokens& tokens);
Result<void> post_resolve(Exchange& exchange, const RunRequests& runs, const Tokens& tokens);
Result<void> post_answer(Exchange& exchange, const RunRequests& runs, const Tokens& tokens);

// fork_routes.cpp
Result<void> post_fork(Exchange& exchange, const RunRequests& runs, const DagFiles& files,
                       RequestReads& reads, const HostMode& mode);
Result<void> get_diff(Exchange& exchange, RequestReads& reads);

// signal_routes.cpp
Result<void> post_signal(Exchange& exchange, Signals& signals);
Result<void> list_signals(Exchange& exchange, const EventLoop& loop, RequestReads& reads);

// session_routes.cpp
Result<void> list_sessions(Exchange& exchange, RequestReads& reads);
Result<void> get_session(Exchange& exchange, RequestReads& reads);

// spend_routes.cpp
Result<void> get_usage(Exchange& exchange, const EventLoop& loop, RequestReads& reads);
Result<void> list_budgets(Exchange& exchange, const EventLoop& loop, RequestReads& reads);

// delivery_routes.cpp
Result<void> list_deliveries(Exchange& exchange, Catalog& catalog, RequestReads& reads);
Result<void> post_drop_held(Exchange& exchange, Catalog& catalog, TriggerServices& triggers,
                            ChangeLog& changes);

// dags.cpp
Result<void> list_dags(Exchange& exchange, Catalog& catalog, Timetable& timetable);
Result<void> get_dag(Exchange& exchange, Catalog& catalog, Timetable& timetable);
Result<void> post_pause(Exchange& exchange, Catalog& catalog, Timetable& timetable, ChangeLog& changes,
                        Runtime& runtime, EventHub& events);
Result<void> post_unpause(Exchange& exchange, Catalog& catalog, Timetable& timetable, ChangeLog& changes,
                          Runtime& runtime, EventHub& events);

// backfill.cpp
Result<void> post_backfill(Exchange& exchange, Backfills& backfills);

// auditing.cpp
Result<void> get_export(Exchange& exchange, RequestReads& reads);
Result<void> get_file(Exchange& exchange, RequestReads& reads);
Result<void> get_verify(Exchange& exchange, RequestReads& reads);

// maintenance.cpp
Result<void> post_purge(Exchange& exchange, const EventLoop& loop, RequestReads& reads, Catalog& catalog,
                        Retention& retention, Purger& purger);
Result<void> post_backup(Exchange& exchange, const Runtime& runtime, MaintenanceLane& lane,
                         ChangeLog& changes);

// settings.cpp
Result<void> list_pools(Exchange& exchange, Runtime& runtime, MetadataTable& pools);
Result<void> post_pool(Exchange& exchange, Runtime& runtime, MetadataTable& pools, ChangeLog& changes);
Result<void> get_caller(Exchange& exchange);
Result<void> list_tokens(Exchange& exchange, Tokens& tokens);
Result<void> post_token(Exchange& exchange, Tokens& tokens, ChangeLog& changes);
Result<void> post_revoke(Exchange& exchange, Tokens& tokens, ChangeLog& changes);
Result<void> list_changes(Exchange& exchange, RequestReads& reads);

}  // namespace perdure
