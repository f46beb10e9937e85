#pragma once

// Commands and their outcomes as JSON, for a run's mailbox and for the notice that answers.

#include "scheduler/commands/command.hpp"

namespace perdure {

// A start is written as the RejoinCommand that it would be, since only a run that exists has a mailbox.
// What only this process can give is left out: a program's code, and a backfill's file and params.
JsonObject encode_command(const RunCommand& command);
// Refuses what a later release wrote, since to pass over a member could change what the command does.
Result<RunCommand> decode_command(const std::string& run_id, const Json& encoded);

JsonObject encode_outcome(const Result<CommandOutcome>& outcome);
Result<CommandOutcome> decode_outcome(const std::string& run_id, const Json& encoded);

}  // namespace perdure
