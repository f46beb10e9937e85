#pragma once

// The rules for starting a run, and for starting it a second time.

#include "scheduler/commands/command.hpp"
#include "scheduler/commands/settings.hpp"

namespace perdure {

Driver driver_of(const StartCommand& start);

// What can be refused before it is known whether the run exists.
Result<void> check_start(const std::string& run_id, const StartCommand& start);
// The id must be free, and in a shared store reserved or unguessable.
Result<Runtime::RunHandle> create_started_run(Runtime& runtime, const SettingSource& settings,
                                              const RunCommand& command, std::size_t unfinished);

// For a program that starts or resumes a run that it is running already.
Error run_is_in_use(std::string_view run_id);

RejoinCommand rejoin_of(const StartCommand& start);
// Refuses a request that is not the one that made the run.
Result<void> check_same_run(const Run& run, const RejoinCommand& rejoin);
// Whether the DAG that the request came with differs from the run's.
bool has_other_version(const Run& run, const RejoinCommand& rejoin);
std::string changed_file_warning(const Run& run);

}  // namespace perdure
