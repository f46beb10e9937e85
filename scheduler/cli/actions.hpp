#pragma once

// What each command does. commands.cpp gives their names, options and help.

#include "scheduler/cli/options.hpp"
#include "scheduler/cli/session.hpp"

namespace perdure {

Result<ExitCode> do_validate(Session& session, const Arguments& arguments);
Result<ExitCode> do_init(Session& session, const Arguments& arguments);
Result<ExitCode> do_completion(Session& session, const Arguments& arguments);
Result<ExitCode> do_serve(Session& session, const Arguments& arguments);

Result<ExitCode> do_run(Session& session, const Arguments& arguments);
Result<ExitCode> do_trigger(Session& session, const Arguments& arguments);
Result<ExitCode> do_resume(Session& session, const Arguments& arguments);
Result<ExitCode> do_approve(Session& session, const Arguments& arguments);
Result<ExitCode> do_reject(Session& session, const Arguments& arguments);
Result<ExitCode> do_resolve(Session& session, const Arguments& arguments);
Result<ExitCode> do_answer(Session& session, const Arguments& arguments);
Result<ExitCode> do_signal(Session& session, const Arguments& arguments);
Result<ExitCode> do_signals(Session& session, const Arguments& arguments);
Result<ExitCode> do_cancel(Session& session, const Arguments& arguments);
Result<ExitCode> do_undo(Session& session, const Arguments& arguments);
Result<ExitCode> do_mark(Session& session, const Arguments& arguments);

Result<ExitCode> do_step(Session& session, const Arguments& arguments);
Result<ExitCode> do_remedy(Session& session, const Arguments& arguments);

Result<ExitCode> do_retry(Session& session, const Arguments& arguments);
Result<ExitCode> do_clear(Session& session, const Arguments& arguments);

Result<ExitCode> do_dags(Session& session, const Arguments& arguments);
Result<ExitCode> do_deliveries(Session& session, const Arguments& arguments);
Result<ExitCode> do_drop_held(Session& session, const Arguments& arguments);
Result<ExitCode> do_pause(Session& session, const Arguments& arguments);
Result<ExitCode> do_unpause(Session& session, const Arguments& arguments);
Result<ExitCode> do_backfill(Session& session, const Arguments& arguments);
Result<ExitCode> do_pool(Session& session, const Arguments& arguments);
Result<ExitCode> do_token(Session& session, const Arguments& arguments);

Result<ExitCode> do_runs(Session& session, const Arguments& arguments);
Result<ExitCode> do_status(Session& session, const Arguments& arguments);
Result<ExitCode> do_logs(Session& session, const Arguments& arguments);
Result<ExitCode> do_journal(Session& session, const Arguments& arguments);
Result<ExitCode> do_inbox(Session& session, const Arguments& arguments);

Result<ExitCode> do_tell(Session& session, const Arguments& arguments);
Result<ExitCode> do_sessions(Session& session, const Arguments& arguments);
Result<ExitCode> do_file(Session& session, const Arguments& arguments);
Result<ExitCode> do_usage(Session& session, const Arguments& arguments);
Result<ExitCode> do_budgets(Session& session, const Arguments& arguments);

Result<ExitCode> do_replay(Session& session, const Arguments& arguments);
Result<ExitCode> do_fork(Session& session, const Arguments& arguments);
Result<ExitCode> do_diff(Session& session, const Arguments& arguments);

Result<ExitCode> do_export(Session& session, const Arguments& arguments);
Result<ExitCode> do_verify(Session& session, const Arguments& arguments);

Result<ExitCode> do_purge(Session& session, const Arguments& arguments);
Result<ExitCode> do_backup(Session& session, const Arguments& arguments);
Result<ExitCode> do_copy(Session& session, const Arguments& arguments);
Result<ExitCode> do_restore(Session& session, const Arguments& arguments);

// Prints the reply once the store is let go, since a pager may keep the text for long.
ExitCode show_reply(Session& session, const Json& reply, const Console::Renderer& as_text);
// Says how to go on, if the list has another page.
void note_next_page(const Console& console, const Json& page);

}  // namespace perdure
