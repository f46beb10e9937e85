#pragma once

#include <string>
#include <string_view>

#include "scheduler/cli/session.hpp"

namespace perdure {

// The types of a run's usual events, and `delta`.
inline constexpr const char* kEventsWithText = "run,task,step_started,step,interrupt,released,delta";

// The `omit` of a request whose status is not printed.
inline constexpr const char* kBriefStatus = "instances,outputs,interrupts";

// Posts a request that starts or continues the run, and shows the run's progress until it has stopped. A
// daemon is left to it unless `wait` is set. Returns the run's status. `heading` comes before any progress.
Result<Json> post_and_follow(Session& session, const std::string& run_id, bool wait, const ApiPath& path,
                             JsonObject body, std::string_view heading = {});

// Shows the progress of a run that is under way, until it has stopped.
Result<Json> follow_run(Session& session, const std::string& run_id);
// Whether a command stays with the runs that it starts.
bool must_follow(const Session& session, bool wait);

// Prints the status, and returns the exit code that goes with it. If this process is to send the run's
// notifications, that comes first, since a receiver may answer at once and so move the run on.
ExitCode report_run(Session& session, const Json& status);
ExitCode exit_code_of(const Json& status);
// A failure outranks a wait, and that a success.
ExitCode worse_of(ExitCode one, ExitCode other);

}  // namespace perdure
