#pragma once

// What each command does. commands.cpp gives their names, options and help.

#include "scheduler/cli/session.hpp"

namespace perdure {

Result<ExitCode> do_validate(Session& session, const Arguments& arguments);

Result<ExitCode> do_run(Session& session, const Arguments& arguments);
Result<ExitCode> do_resume(Session& session, const Arguments& arguments);
Result<ExitCode> do_resolve(Session& session, const Arguments& arguments);

Result<ExitCode> do_retry(Session& session, const Arguments& arguments);
Result<ExitCode> do_clear(Session& session, const Arguments& arguments);

Result<ExitCode> do_runs(Session& session, const Arguments& arguments);
Result<ExitCode> do_status(Session& session, const Arguments& arguments);
Result<ExitCode> do_logs(Session& session, const Arguments& arguments);
Result<ExitCode> do_journal(Session& session, const Arguments& arguments);
Result<ExitCode> do_inbox(Session& session, const Arguments& arguments);

// The value of a flag that takes a whole number, if it was given.
Result<std::optional<std::uint32_t>> number_option(const Arguments& arguments, std::string_view flag);

}  // namespace perdure
