// The commands that try a change on past runs, with their options and help.

#include "scheduler/cli/actions.hpp"
#include "scheduler/cli/command.hpp"

namespace perdure {
namespace {

std::vector<Option> with_run_filters(std::vector<Option> options) {
  using enum Option::Kind;
  options.insert(options.end(),
                 {{kValue, "--dag", "DAG", "In place of RUN: the runs of this DAG (that of --file)"},
                  {kValues, "--state", "STATE,...", "Only runs in these states"},
                  {kValue, "--since", "WHEN", "Only runs created since a date, a time, or a duration ago"},
                  {kValue, "--limit", "N", "Only the newest N of them"},
                  {kValues, "--param", "NAME=VALUE", "Set a param, in place of the run's"},
                  {kValue, "--params-file", "FILE", "Read such params from a YAML or JSON map"}});
  return options;
}

}  // namespace

std::vector<CliCommand> rehearsal_commands() {
  using enum Option::Kind;
  return {
      {"replay", "Check offline that a file would make the requests that past runs made",
       with_run_filters({{kOptionalOperands, "RUN", "",
                          "Runs' ids, or exports: NAME.jsonl, a path with a /, or - for stdin"},
                         {kValue, "--file", "FILE", "The DAG file to try"}}),
       "It asks no model, runs no tool and changes nothing. It shows each run's first difference, and then\n"
       "exits with 1.\n\nExamples:\n  perdure replay r1 --file refunds.yaml\n"
       "  perdure replay --file refunds.yaml --since 7d\n  perdure replay recorded/*.jsonl --file "
       "refunds.yaml",
       false, do_replay},
      {"fork", "Run past runs again with a change, and without their effects",
       with_run_filters(
           {{kOptionalOperands, "RUN", "", "The runs' ids"},
            {kValue, "--file", "FILE", "The DAG file to try (the run's own definition)"},
            {kValue, "--from-step", "N", "Ask the model anew from this step on, as `journal` numbers them"},
            {kValue, "--task", "TASK", "With --from-step: only in this task"},
            {kValues, "--pretend", "NAME=RESULT", "What a tool or task returns if no result is recorded"},
            {kValues, "--live", "TASK", "Run this command task, which acts only through its steps"},
            {kValue, "--run-id", "ID", "Name the fork of one run"},
            {kFlag, "--yes", "", "Do not ask before forking the runs that filters match"},
            {kValue, "--grace", "DURATION", "Time that running calls get to finish at a stop (20s)"}}),
       "Equal requests get the recorded results. Other requests to models are paid for, and other reads "
       "run.\n"
       "At any other call the fork stops.\n\nExamples:\n  perdure fork r1 --file refunds.yaml\n"
       "  perdure fork r1 --from-step 3 --pretend 'issue_refund={\"id\": \"re_1\"}'\n"
       "  perdure fork --file refunds.yaml --since 7d --state success",
       true, do_fork},
      {"diff",
       "Set two runs side by side: calls, outputs, tokens and cost",
       {{kOperand, "RUN", "", "A run's id"}, {kOperand, "OTHER", "", "Another's, such as its fork's"}},
       "Examples:\n  perdure diff r1 f1\n  perdure diff r1 f1 --json | jq .changed",
       false,
       do_diff},
  };
}

}  // namespace perdure
