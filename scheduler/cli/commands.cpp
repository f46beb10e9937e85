// The commands that run, steer and show, with their options and help, and the list of all.

#include "scheduler/cli/actions.hpp"

namespace perdure {
namespace {

using enum Option::Kind;

const Option kRunOperand{kOperand, "RUN", "", "The run's id"};
const Option kTaskOperand{kOperand, "TASK", "", "The task's id"};
const Option kDagFilter{kValue, "--dag", "DAG", "Only runs of this DAG"};
const Option kCursorOption{kValue, "--cursor", "CURSOR", "Go on where an earlier list ended"};
const Option kGraceOption{kValue, "--grace", "DURATION",
                          "Time that running calls get to finish at a stop (20s)"};
const Option kWaitOption{kFlag, "--wait", "", "Follow the run even if a daemon drives it"};

const Option kDagOperand{kOperand, "DAG", "", "The DAG's id, from `perdure dags`"};
const Option kStateFilter{kValues, "--state", "STATE,...", "Only runs in these states"};
const Option kSinceFilter{kValue, "--since", "WHEN",
                          "Only runs created since a date, a time, or a duration ago"};
const Option kParamOption{kValues, "--param", "NAME=VALUE", "Set a param; it wins over --params-file"};
const Option kParamsFileOption{kValue, "--params-file", "FILE", "Read params from a YAML or JSON map"};
const Option kDateOption{kValue, "--date", "YYYY-MM-DD", "The run's date (today, in the DAG's zone)"};
const Option kRunIdOption{kValue, "--run-id", "ID",
                          "Name the run; a known id continues it or shows its result"};
const Option kInterruptOperand{kOperand, "ID", "", "The interrupt's id, from `perdure inbox`"};
const Option kByOption{kValue, "--by", "NAME", "Who decided; kept beside the real caller"};
const Option kNoteOption{kValue, "--note", "TEXT", "Kept in the journal"};

std::vector<Option> reopen_options(const std::vector<Option>& more) {
  std::vector<Option> options{
      {kOptionalOperand, "RUN", "", "The run's id; left out with --dag, --state or --since"},
      {kOptionalOperand, "TASK", "", "Only this task"},
      kDagFilter,
      kStateFilter,
      kSinceFilter,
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
        kParamOption,
        kParamsFileOption,
        kDateOption,
        kRunIdOption,
        kGraceOption},
       "Ctrl-C stops in good order, and `perdure resume` continues.\n\nExamples:\n"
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
       "  perdure retry r1\n  perdure retry r1 settle --dry-run\n"
       "  perdure retry --dag refunds --state failed --since 12h",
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
       "Continue a run that a crash, a stop or a restore left unfinished",
       {{kOptionalOperand, "RUN", "", "The run's id; left out with --all or --dag"},
        {kFlag, "--all", "", "Every run that is held, or that no process drives"},
        {kValue, "--dag", "DAG", "Those of this DAG"},
        kWaitOption,
        kGraceOption},
       "Examples:\n  perdure resume r1\n  perdure resume --all",
       true,
       do_resume},
      {"approve",
       "Let a call that needs approval run",
       {kInterruptOperand,
        {kValue, "--args", "JSON", "Run it with these arguments instead; the model is told"},
        kNoteOption,
        kByOption,
        kWaitOption,
        kGraceOption},
       "Examples:\n  perdure approve r1-i1\n  perdure approve r1-i1 --args '{\"order\": \"17\", \"amount\": "
       "85}'",
       true,
       do_approve},
      {"reject",
       "Keep a call that needs approval from running, or decline a question",
       {kInterruptOperand,
        {kValue, "--note", "TEXT", "Told to the model, and kept in the journal"},
        kByOption,
        kWaitOption,
        kGraceOption},
       "The agent goes on without the call.\n\nExample:\n  perdure reject r1-i1 --note 'offer a voucher "
       "instead'",
       true,
       do_reject},
      {"resolve",
       "Say whether a call with an unknown outcome ran",
       {kInterruptOperand,
        {kFlag, "--ran", "", "It ran: go on without sending it again"},
        {kValue, "--output", "TEXT", "With --ran: what it returned"},
        {kFlag, "--not-ran", "", "It did not run: send it again"},
        kNoteOption,
        kByOption,
        kWaitOption,
        kGraceOption},
       "Examples:\n  perdure resolve r1-i1 --ran --output '{\"refund\": \"re_81\"}'\n"
       "  perdure resolve r1-i1 --not-ran --note 'not in the payment log'",
       true,
       do_resolve},
      {"answer",
       "Answer a question that a run asks",
       {kInterruptOperand,
        {kValue, "--value", "JSON", "The answer. Text needs no quotes, unless it reads as JSON"},
        kNoteOption,
        kByOption,
        kWaitOption,
        kGraceOption},
       "`perdure reject` declines to answer.\n\nExamples:\n  perdure answer r1-i1 --value pro\n"
       "  perdure answer r1-i2 --value '{\"seats\": 12}'",
       true,
       do_answer},
      {"signal",
       "Send a signal to the run that waits for it",
       {{kOperand, "NAME", "", "The `signal` of a `wait_for`"},
        {kOptionalOperand, "KEY", "", "Its `key`, if it has one"},
        {kValue, "--payload", "JSON", "What the wait returns"},
        {kValue, "--id", "ID", "Makes it safe to send again: each id counts once"},
        {kValue, "--keep", "DURATION", "How long it is kept if no run waits yet (7d)"},
        kWaitOption,
        kGraceOption},
       "Example:\n  perdure signal payment A-17 --payload '{\"amount\": 85}' --id evt_204",
       true,
       do_signal},
      {"signals",
       "List the signals that no run has taken",
       {{kOptionalOperand, "NAME", "", "Only those with this name"},
        {kOptionalOperand, "KEY", "", "And this key"}},
       "Examples:\n  perdure signals\n  perdure signals payment A-17 --json",
       false,
       do_signals},
  };
}

std::vector<CliCommand> commands_that_steer() {
  return {
      {"cancel",
       "Stop a run in good order",
       {kRunOperand,
        {kFlag, "--dry-run", "", "Show what would stop and which effects are at stake"},
        {kFlag, "--undo", "", "Then undo its effects"},
        kWaitOption},
       "Running calls get the grace period. `perdure retry` takes the run up again.\n\nExample:\n  perdure "
       "cancel r1 --wait",
       true,
       do_cancel},
      {"undo",
       "Take a run's effects back, the latest first",
       {kRunOperand,
        {kOptionalOperand, "TASK", "", "Only this task's"},
        {kFlag, "--dry-run", "", "Show what would be sent, and where a person would be asked"},
        {kFlag, "--yes", "", "Do not ask first; it asks only on a terminal"},
        kWaitOption},
       "The run must have ended. Each effect is undone by its `undo` in the file as it is now. `perdure "
       "retry` then runs it "
       "again from the first undone step.\n\nExample:\n  perdure undo r1 --dry-run",
       true,
       do_undo},
      {"mark",
       "Set a task's state by hand",
       {kRunOperand,
        kTaskOperand,
        {kOperand, "STATE", "success|failed|skipped", "Its new state"},
        {kValue, "--output", "VALUE", "With success: the task's output, as JSON or text"},
        kNoteOption,
        kWaitOption,
        kGraceOption},
       "The tasks below that have not run are decided anew.\n\nExample:\n  perdure mark r1 settle success "
       "--note 'refunded by hand'",
       true,
       do_mark},
      {"trigger",
       "Start a run of one of the folder's DAGs",
       {kDagOperand, kParamOption, kParamsFileOption, kDateOption, kRunIdOption, kWaitOption, kGraceOption},
       "Example:\n  perdure trigger refunds --param queue=billing --run-id ticket-4711 --wait",
       true,
       do_trigger},
      {"pause",
       "Keep a DAG's schedule and triggers from starting runs",
       {kDagOperand},
       "Its runs go on, events wait, and `perdure trigger` still works.\n\nExample:\n  perdure pause refunds",
       true,
       do_pause},
      {"drop-held",
       "Give up the events that a DAG's triggers hold",
       {kDagOperand},
       "They start no runs, even if they come again. `perdure deliveries` lists them.\n\nExample:\n  perdure "
       "drop-held tickets",
       true,
       do_drop_held},
      {"unpause",
       "Let a DAG's schedule and triggers start runs again",
       {kDagOperand},
       "Example:\n  perdure unpause refunds",
       true,
       do_unpause},
      {"backfill",
       "Run a DAG's past ticks",
       {kDagOperand,
        {kValue, "--from", "DATE", "The first date, in the DAG's zone, or a time"},
        {kValue, "--to", "DATE", "The last one, included"},
        {kValue, "--reprocess", "failed|all", "Clear the runs that ticks already have"},
        kParamOption,
        kParamsFileOption,
        {kValue, "--max-active-runs", "N", "How many of them at once (16)"},
        {kFlag, "--dry-run", "", "Show the ticks and start nothing"},
        kWaitOption,
        kGraceOption},
       "Example:\n  perdure backfill refunds --from 2026-03-01 --to 2026-03-07 --reprocess failed",
       true,
       do_backfill},
      {"pool",
       "Set how many tasks a pool runs at once, or list the pools",
       {{kOptionalOperand, "NAME", "", "The pool"},
        {kOptionalOperand, "SIZE", "", "Its slots; 0 holds its tasks"}},
       "Examples:\n  perdure pool payments 4\n  perdure pool",
       true,
       do_pool},
  };
}

std::vector<CliCommand> commands_that_set_up() {
  return {
      {"step",
       "In a task's script: run a command, or wait, as a durable step",
       {{kOperand, "NAME", "", "The step's name, which is that of a tool"},
        {kCommand, "COMMAND", "", "After --: the command and its arguments"},
        {kValue, "--effect", "read|idempotent|once", "What running it does (once)"},
        {kFlag, "--approval", "", "Run it only once a person has approved"},
        {kValue, "--key", "KEY", "Act once for this key, across all runs of the DAG; or the signal's key"},
        {kValue, "--on-error", "fail", "After an exit code other than 0 it is safe to run again"},
        {kFlag, "--stdin", "", "Record standard input as one of the arguments"},
        {kValue, "--check", "SCRIPT", "If it is cut off, this prints `ran` and its output, or `not_ran`"},
        {kValue, "--undo", "SCRIPT|keep", "What takes it back, if the run is undone; or it may stand"},
        {kValue, "--undo-check", "SCRIPT", "The undo's own check"},
        {kFlag, "--undo-approval", "", "Undo it only once a person has approved"},
        {kValue, "--lands-within", "DURATION", "How long it can still act after it was cut off (5m)"},
        {kValue, "--sleep", "DURATION", "In place of a command: sleep that long, or until a time"},
        {kValue, "--wait-for", "SIGNAL", "In place of a command: print this signal's payload"},
        {kValue, "--ask", "QUESTION", "In place of a command: print a person's answer"},
        {kValue, "--schema", "JSON", "What the answer must fit (text)"},
        {kValue, "--dag", "DAG", "In place of a command: run this DAG, and print its output"},
        kParamOption,
        kParamsFileOption,
        {kValue, "--timeout", "DURATION", "How long to wait for the signal, the answer or the DAG"},
        {kFlag, "--parallel", "", "The wait runs in the background, beside other steps"}},
       "It prints the command's output and exits with its code. A retry prints the recorded output instead.\n"
       "It exits with 3 if the script must stop here, and with 1 if a person rejected the step.\n"
       "A wait exits with 124 at its timeout, 4 if its question is declined, and 5 if its DAG "
       "fails.\n\nExamples:\n"
       "  paid=$(perdure step paid --wait-for payment --key 17 --timeout 3d)\n"
       "  order=$(perdure step lookup --effect read -- ./lookup.sh 17)\n"
       "  perdure step refund --approval --key 17 -- ./refund.sh 17\n"
       "  perdure step charge --undo './void.sh \"$PERDURE_RESULT\"' -- ./charge.sh 17",
       false,
       do_step},
      {"remedy",
       "Run a step's --check or --undo script, as the engine does",
       {{kOperand, "KIND", "", "check or undo"},
        {kCommand, "SCRIPT", "", "After --: the script, as one word"}},
       "It reads the call as JSON from standard input.\n\nExample:\n"
       "  echo '{\"call\": {\"idempotency_key\": \"k1\"}}' | perdure remedy check -- ./find.sh",
       false,
       do_remedy},
      {"init",
       "Write a starter project",
       {{kOperand, "DIR", "", "Its folder; no file is overwritten"}},
       "Example:\n  perdure init my-agents",
       false,
       do_init},
      {"serve",
       "Run a folder of DAGs on their schedules",
       {{kValue, "--dags", "DIR", "The folder, which is watched"},
        {kValue, "--listen", "HOST:PORT",
         "Also serve the web page and the API over TCP, to holders of tokens"},
        {kValue, "--public-url", "URL", "Where people reach the page, for links in notifications"},
        {kValue, "--tls-cert", "FILE", "With --listen: the certificate chain, in PEM"},
        {kValue, "--tls-key", "FILE", "Its private key"},
        {kFlag, "--no-tls", "", "Listen beyond loopback without TLS, as behind a proxy on a trusted network"},
        {kValue, "--env-file", "FILE", "Secrets, as NAME=VALUE lines"},
        {kValue, "--log-format", "text|json", "Of the log on standard error (text)"},
        {kValue, "--queue-size", "N", "Unfinished runs beyond which triggers are refused (20000)"},
        {kValue, "--capacity", "N", "With --store: the most runs that this daemon drives at once (1000)"},
        {kValue, "--lease", "DURATION",
         "With --store: how long its runs wait for it if it falls silent (15s)"},
        kGraceOption},
       "SIGTERM drains. SIGHUP reads the env file and the folder again.\n\nExamples:\n  perdure serve --dags "
       "dags\n"
       "  perdure serve --dags dags --env-file .env --listen 127.0.0.1:8765",
       true,
       do_serve},
      {"token",
       "Create, list or revoke tokens for the API",
       {{kOperand, "ACTION", "create|list|revoke", "What to do"},
        {kOptionalOperand, "NAME", "", "Journaled with what its holder changes"},
        {kValues, "--role", "ROLE", "With create: viewer, trigger, approver or admin; may be several"}},
       "Examples:\n  perdure token create ci --role trigger\n  perdure token create desk --role "
       "trigger,approver\n"
       "  perdure token list\n  perdure token revoke ci",
       true,
       do_token},
      {"completion",
       "Print a shell's completion script",
       {{kOperand, "SHELL", "bash|zsh|fish", "The shell"}},
       "Example:\n  perdure completion bash > ~/.local/share/bash-completion/completions/perdure",
       false,
       do_completion},
  };
}

std::vector<CliCommand> commands_that_show() {
  return {
      {"dags",
       "List the folder's DAGs, their next ticks and their errors",
       {},
       "Example:\n  perdure dags",
       false,
       do_dags},
      {"deliveries",
       "List triggers' recent events and what became of each",
       {{kOptionalOperand, "DAG", "", "Only those of this DAG"},
        {kValue, "--limit", "N", "At most this many (100)"},
        kCursorOption},
       "Examples:\n  perdure deliveries\n  perdure deliveries tickets --json",
       false,
       do_deliveries},
      {"runs",
       "List runs, newest first",
       {kDagFilter,
        kStateFilter,
        kSinceFilter,
        {kValue, "--limit", "N", "At most this many (100)"},
        kCursorOption},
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
       {kRunOperand, kTaskOperand, {kFlag, "--follow", "", "Go on until the task ends"}},
       "Examples:\n  perdure logs r1 settle\n  perdure logs r1 'settle[T-17]' --follow",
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
       {kDagFilter, {kValue, "--limit", "N", "The questions of at most this many runs (100)"}, kCursorOption},
       "The newest run comes first.\n\nExamples:\n  perdure inbox\n  perdure inbox --dag refunds --limit 10",
       false,
       do_inbox},
  };
}

}  // namespace

const std::vector<CliCommand>& all_commands() {
  static const std::vector<CliCommand> kCommands = [] {
    std::vector<CliCommand> commands;
    for (const auto& group :
         {commands_that_run(), commands_that_steer(), commands_that_show(), conversation_commands(),
          rehearsal_commands(), maintenance_commands(), commands_that_set_up()}) {
      commands.insert(commands.end(), group.begin(), group.end());
    }
    return commands;
  }();
  return kCommands;
}

const std::vector<Option>& common_options() {
  static const std::vector<Option> kOptions{
      {kValue, "--data", "DIR", "The data folder (PERDURE_DATA, or .perdure)"},
      {kValue, "--store", "URL", "A postgresql:// store in place of the folder's (PERDURE_STORE)"},
      {kValue, "--server", "URL", "A daemon to use in its place (PERDURE_SERVER)"},
      {kValue, "--token", "TOKEN", "For --server; PERDURE_TOKEN keeps it out of `ps`"},
      {kFlag, "--json", "", "Print one JSON value"}};
  return kOptions;
}

}  // namespace perdure
