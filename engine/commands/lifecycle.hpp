#pragma once

// The inputs that drive a run. Each adds to a Decision. Those that take a task need its steps loaded.
// After any of them, settle() moves the rest of the run along.

#include <memory>
#include <optional>

#include "engine/state/decision.hpp"

namespace perdure {

void create_run(Decision& decision, RunCreated origin, DefinitionAdopted definition);

// Queues, skips or blocks the tasks whose upstream has decided it, and ends the run when nothing is left.
// Returns false if it has looked at `most` tasks, and has to be called again.
bool settle(Decision& decision, std::size_t most = SIZE_MAX);

// Starts or continues an attempt of a queued task, replaying what it can.
void start_task(Decision& decision, Task& task);

// A reply to a call that the task no longer waits for is dropped.
void on_reply(Decision& decision, Task& task, StepNumber step, std::variant<ModelReply, ToolReply> reply);

// From the task's own process, whose call is under way.
void on_request(Decision& decision, Task& task, ExternalRequest& request);

// Lets a running task try again the steps that were told to wait.
void wake_task(Decision& decision, Task& task);

// How long until on_timer() is due: the end of a retry's delay, or of the attempt's timeout. The caller
// measures that on the monotonic clock, so on_timer() does not look at the time again.
std::optional<Duration> time_until_timer(const Task& task, Timestamp now, SteadyTime steady_now);
void on_timer(Decision& decision, Task& task);

// Stops a running task so that it can go on later. Its calls get the grace period, unless `at_once`.
void suspend_task(Decision& decision, Task& task, bool at_once);

// Cancels every unfinished task. Running calls get the grace period, unless the run timed out.
void stop_run(Decision& decision, StopCause cause);
// The same for a run that may have ended, so that no later answer sets it going again.
void stop_all_tasks(Decision& decision, StopCause cause);
// When its DAG's `timeout` or an ancestor's runs out, unless the run becomes idle first.
std::optional<Timestamp> running_deadline_of(const Run& run);
// When time_out() is due: then, or at the timeout of an ancestor's wait.
std::optional<Timestamp> deadline_of(const Run& run);
void time_out(Decision& decision);

// Settles what a task had under way when its engine died.
void recover_task(Decision& decision, Task& task);

}  // namespace perdure
