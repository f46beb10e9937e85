// The commands about agents' conversations and what they cost, with their options and help.

#include "scheduler/cli/actions.hpp"

namespace perdure {

std::vector<CliCommand> conversation_commands() {
  using enum Option::Kind;
  return {
      {"tell",
       "Give a task's agent a message at its next turn",
       {{kOperand, "RUN", "", "The run's id"},
        {kOperand, "TASK", "", "The task's id"},
        {kOperand, "TEXT", "", "The message"}},
       "It is journaled with its sender, and stays through a retry or a clear.\n\nExample:\n"
       "  perdure tell r1 settle 'Offer a voucher before any refund'",
       true,
       do_tell},
      {"sessions",
       "List sessions, or show one",
       {{kOptionalOperand, "DAG", "", "Only those of this DAG"},
        {kOptionalOperand, "KEY", "", "Show this one's turns"},
        {kValue, "--limit", "N", "At most this many sessions, or latest turns (100)"},
        {kValue, "--cursor", "CURSOR", "Go on where an earlier list ended"}},
       "`perdure purge --dag DAG --session KEY` erases one.\n\nExamples:\n  perdure sessions\n"
       "  perdure sessions support c-17",
       false,
       do_sessions},
      {"file",
       "Write the bytes of an attachment or of an `output: file`",
       {{kOperand, "SHA256", "", "Its `sha256`, from `status --json` or `journal --json`"}},
       "Example:\n  perdure file \"$(perdure status r1 --json | jq -r '.tasks[0].output.sha256')\" > "
       "report.pdf",
       false,
       do_file},
      {"usage",
       "Show the calls, tokens and cost of models",
       {{kValue, "--since", "WHEN", "From the UTC day of a date, a time, or a duration ago (30d)"},
        {kValues, "--by", "dag,model,day", "What the rows are for (dag,model)"},
        {kValue, "--dag", "DAG", "Only this DAG"}},
       "It also counts runs that have been purged.\n\nExample:\n  perdure usage --since 7d --by "
       "dag,model,day",
       false,
       do_usage},
      {"budgets",
       "List the budgets that have been used in their present period",
       {{kValue, "--limit", "N", "At most this many (100)"},
        {kValue, "--cursor", "CURSOR", "Go on where an earlier list ended"}},
       "Example:\n  perdure budgets",
       false,
       do_budgets},
  };
}

}  // namespace perdure
