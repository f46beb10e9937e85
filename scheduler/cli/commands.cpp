// Every command, with its options and help.

#include "scheduler/cli/actions.hpp"

namespace perdure {
namespace {

using enum Option::Kind;

const Option kRunOperand{kOperand, "RUN", "", "The run's id"};
const Option kTaskOperand{kOperand, "TASK", "", "The task's id"};
const Option kDagFilter{kValue, "--dag", "DAG", "Only runs of this DAG"};
const Option kGraceOption{kValue, "--grace", "DURATION",
                          "Time that running calls get to finish at a stop (20s)"};
const Option kWaitOption{kFlag, "--wait", "", "Follow the run even if a daemon carries it on"};

std::vector<Option> reopen_options(const std::vector<Option>& more) {
  std::vector<Option> options{
      kRunOperand,
      {kOptionalOperand, "TASK", "", "Only this task"},
      {kFlag, "--downstream", "", "Also the tasks below that have already run"},
      {kFlagWithValue, "--repeat-effects", "TOOL[:STEP],...", "Let finished calls, all or these, run again"},
      {kFlag, "--dry-run", "", "Show what would replay and which effects are at stake"}};
  options.insert(options.end(), more.begin(), more.end());
  options.insert(options.end(), {kWaitOption, kGraceOption});
  return options;
}

std::vector<CliCommand> commands_that_run() {
  return {
      {"run",
       "Run a DAG file and follow it",
       {{kOperand, "FILE", "", "A DAG in YAML or JSON"},
        {kValues, "--param", "NAME=VALUE", "Set a param; it wins over --params-file"},
        {kValue, "--params-file", "FILE", "Read params from a YAML or JSON map"},
        {kValue, "--date", "YYYY-MM-DD", "The run's date (today)"},
        {kValue, "--run-id", "ID", "Name the run; a known id continues it or shows its result"},
        kGraceOption},
       "Ctrl-C stops in good order, and `perdure resume` carries on.\n\nExamples:\n"
       "  perdure run refunds.yaml --param queue=billing\n"
       "  perdure run refunds.yaml --run-id nightly-2026-03-01 --date 2026-03-01 --json",
       true,
       do_run},
      {"validate",
       "Check DAG files",
       {{kOperands, "PATH", "", "Files, or folders of them"}},
       "Examples:\n  perdure validate refunds.yaml\n  perdure validate dags/ --json",
       false,
       do_validate},
      {"retry", "Run failed and cancelled tasks again, replaying what was recorded", reopen_options({}),
       "Tasks keep the definition that the run gave them; `perdure clear` takes the file as it is "
       "now.\n\nExamples:\n"
       "  perdure retry r1\n  perdure retry r1 settle --dry-run",
       true, do_retry},
      {"clear", "Run tasks again with the file as it is now",
       reopen_options(
           {{kFlag, "--upstream", "", "Also the tasks above TASK"},
            {kFlag, "--only-failed", "", "Only those that failed or were cancelled"},
            {kValue, "--from-step", "N", "Supersede TASK's steps from N on, as `journal` numbers them"},
            {kFlag, "--yes", "", "Do not ask first; it asks only on a terminal"}}),
       "A failed task replays what is unchanged. One that succeeded asks the model from step 1.\n"
       "A finished tool call is reused, not repeated, unless --repeat-effects says so.\n\nExamples:\n"
       "  perdure clear r1 settle\n  perdure clear r1 settle --from-step 4 --downstream --yes",
       true, do_clear},
      {"resume",
       "Carry on a run that a crash or a stop left unfinished",
       {kRunOperand, kWaitOption, kGraceOption},
       "Example:\n  perdure resume r1",
       true,
       do_resume},
      {"resolve",
       "Say whether a call with an unknown outcome ran",
       {{kOperand, "ID", "", "The interrupt's id, from `perdure inbox`"},
        {kFlag, "--ran", "", "It ran: go on without sending it again"},
        {kValue, "--output", "TEXT", "With --ran: what it returned"},
        {kFlag, "--not-ran", "", "It did not run: send it again"},
        {kValue, "--note", "TEXT", "Kept in the journal"},
        {kValue, "--by", "NAME", "Who decided; kept beside the real caller"},
        kWaitOption,
        kGraceOption},
       "Examples:\n  perdure resolve r1-i1 --ran --output '{\"refund\": \"re_81\"}'\n"
       "  perdure resolve r1-i1 --not-ran --note 'not in the payment log'",
       true,
       do_resolve},
  };
}

std::vector<CliCommand> commands_that_show() {
  return {
      {"runs",
       "List runs, newest first",
       {kDagFilter,
        {kValues, "--state", "STATE,...", "Only runs in these states"},
        {kValue, "--since", "WHEN", "Only runs created since a date, a time, or a duration ago"},
        {kValue, "--limit", "N", "At most this many (100)"},
        {kValue, "--cursor", "CURSOR", "Go on where an earlier list ended"}},
       "Examples:\n  perdure runs\n  perdure runs --dag refunds --state failed --since 12h",
       false,
       do_runs},
      {"status",
       "Show a run's tasks, errors and open interrupts",
       {kRunOperand},
       "Examples:\n  perdure status r1\n  perdure status r1 --json | jq '.tasks[].output'",
       false,
       do_status},
      {"logs",
       "Show what a task did and what its processes printed",
       {kRunOperand, kTaskOperand},
       "Example:\n  perdure logs r1 settle",
       false,
       do_logs},
      {"journal",
       "Show a task's steps: live, replayed, reused or superseded",
       {kRunOperand, kTaskOperand},
       "Examples:\n  perdure journal r1 settle\n  perdure journal r1 settle --json",
       false,
       do_journal},
      {"inbox",
       "List the questions that wait for a person",
       {kDagFilter},
       "Example:\n  perdure inbox",
       false,
       do_inbox},
  };
}

}  // namespace

const std::vector<CliCommand>& all_commands() {
  static const std::vector<CliCommand> kCommands = [] {
    std::vector<CliCommand> commands;
    for (const auto& group : {commands_that_run(), commands_that_show()}) {
      commands.insert(commands.end(), group.begin(), group.end());
    }
    return commands;
  }();
  return kCommands;
}

const std::vector<Option>& common_options() {
  static const std::vector<Option> kOptions{
      {kValue, "--data", "DIR", "The data folder (PERDURE_DATA, or .perdure)"},
      {kFlag, "--json", "", "Print one JSON value"}};
  return kOptions;
}

}  // namespace perdure
