#pragma once

// People's own text in a command is stored, in the journal and before that perhaps in a mailbox, so it must
// not hold the value of a secret.

#include "operators/operators.hpp"
#include "scheduler/commands/command.hpp"
#include "scheduler/views/run_copy.hpp"

namespace perdure {

using DagList = std::vector<std::shared_ptr<const Dag>>;

// Those of the run's definitions, oldest first.
void mask_value(const Operators& operators, const Dag& dag, Json& value);

DagList dags_of(const Run& run);
// The same, for RequestReads::request_about().
Result<DagList> read_dags_of(RunCopy& copy, RunReader& reader);

// Masks the secrets of the DAGs, or for a start those of its own. Where that would change what a tool is
// called with, the command is refused.
Result<void> mask_command(const Operators& operators, const DagList& dags, CommandAction& action);

// That text by name, for another process to mask. Empty if the command has none.
JsonObject user_text_of(const CommandAction& action);
// Puts back what user_text_of() gave.
void set_user_text(CommandAction& action, const JsonObject& text);

}  // namespace perdure
