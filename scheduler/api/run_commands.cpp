// The routes that start or change a run. Each parses its command.

#include <unistd.h>

#include "scheduler/api/handlers.hpp"
#include "scheduler/api/run_requests.hpp"
#include "scheduler/http/local_socket.hpp"
#include "scheduler/runtime/task_actor.hpp"
#include "scheduler/services/store_owner.hpp"
#include "scheduler/services/tokens.hpp"

namespace perdure {
namespace {

// Ends the parsing, with the inputs that all these routes take.
Result<void> submit_command(Exchange& exchange, const RunRequests& runs, const std::string& run_id,
                            CommandAction action, bool dry_run = false) {
  PERDURE_ASSIGN(StatusRequest status, take_status_request(exchange));
  PERDURE_TRY(exchange.inputs.finish());
  RunCommand command{run_id, exchange.caller, std::move(action)};
  if (dry_run) {
    runs.forecast(std::move(command), exchange.reply);
  } else {
    runs.carry_out(std::move(command), std::move(status));
  }
  return {};
}

Result<void> check_may_submit_file(const Exchange& exchange) {
  if (is_task_actor(exchange.caller))
    return refusal_of_descendant("to run a file, give it an admin's token, or a new folder with --data");
  if (exchange.roles.allow(Role::kAdmin)) return {};
  return Error{errors::kForbidden,
               R"(only an admin can submit a file, since it can run any command; name a "dag" instead)"};
}

// The entries of `approvers` that stand for the caller. A plain name stands for one approver only: the Unix
// user, if that is root or the one whose socket this is; else the token, if there is one; else the Unix user.
std::vector<std::string> approver_names_of(const Exchange& exchange, const Tokens& tokens) {
  const std::string& name = exchange.caller;
  std::vector<std::string> entries{(exchange.has_token ? "token:" : "user:") + name};
  if (name.starts_with("token:") || name.starts_with("user:")) return entries;
  static const std::string own_user = name_of_user(::geteuid());
  const bool means_token =
      tokens.has(name) && name != "root" && !(exchange.is_on_own_store && name == own_user);
  if (means_token == exchange.has_token) entries.push_back(name);
  return entries;
}

Result<void> submit_answer(Exchange& exchange, const RunRequests& runs, const Tokens& tokens,
                           InterruptAnswer answer) {
  answer.closing.note = exchange.inputs.text("note").value_or("");
  answer.closing.by = exchange.inputs.text("by").value_or("");
  const auto id = parse_interrupt_id(exchange.ids[0]);
  if (!id) return no_such_interrupt(exchange.ids[0]);
  answer.closing.interrupt = id->second;
  answer.approver_names = approver_names_of(exchange, tokens);
  return submit_command(exchange, runs, id->first, AnswerCommand{std::move(answer)});
}

Result<void> post_reopen(Exchange& exchange, const RunRequests& runs, bool is_clear) {
  Inputs& inputs = exchange.inputs;
  const bool dry_run = inputs.flag("dry_run");
  ReopenCommand command{is_clear, {.task = inputs.text("task"), .downstream = inputs.flag("downstream")}};
  ReopenRequest& request = command.request;
  if (inputs.is_boolean("repeat_effects")) {
    if (inputs.flag("repeat_effects")) request.repeat_effects.emplace();
  } else if (auto tools = inputs.texts("repeat_effects"); tools && !tools->empty()) {
    request.repeat_effects = std::move(tools);
  }
  if (is_clear) {
    request.upstream = inputs.flag("upstream");
    request.only_failed = inputs.flag("only_failed");
    request.from_step = inputs.number("from_step");
  }
  return submit_command(exchange, runs, exchange.ids[0], std::move(command), dry_run);
}

}  // namespace

Result<void> post_run(Exchange& exchange, const RunRequests& runs, const DagFiles& files,
                      const HostMode& mode) {
  Inputs& inputs = exchange.inputs;
  const std::optional<std::string> run_id = inputs.text("run_id");
  const std::optional<std::string> dag_id = inputs.text("dag");
  std::optional<JsonObject> file = inputs.object("file");
  StartCommand start{.params = inputs.object("params").value_or(JsonObject()),
                     .date = inputs.text("date"),
                     .room = mode.queue_size,
                     .makes_id = !run_id,
                     .is_from_folder = dag_id.has_value()};
  PERDURE_ASSIGN(StatusRequest status, take_status_request(exchange));
  PERDURE_ASSIGN(status.wait, take_wait(inputs));
  PERDURE_TRY(inputs.finish());
  if (file) PERDURE_TRY(check_may_submit_file(exchange));
  if (file.has_value() == dag_id.has_value())
    return Error{errors::kUsage, R"(the request needs one of "dag" and "file")"};
  auto with_dag = [&runs, command = RunCommand{run_id.value_or(""), exchange.caller, std::move(start)},
                   status = std::move(status)](Result<std::shared_ptr<const Dag>> dag) mutable {
    if (!dag) return status.reply.refuse(dag.error());
    std::get<StartCommand>(command.action).dag = *std::move(dag);
    runs.carry_out(std::move(command), std::move(status));
  };
  if (file) {
    files.compile_submitted(*std::move(file), std::move(with_dag));
  } else {
    files.find(*dag_id, std::move(with_dag));
  }
  return {};
}

Result<void> post_resume(Exchange& exchange, const RunRequests& runs) {
  return submit_command(exchange, runs, exchange.ids[0], ResumeCommand{});
}

Result<void> post_cancel(Exchange& exchange, const RunRequests& runs) {
  const bool dry_run = exchange.inputs.flag("dry_run");
  const CommandAction action =
      exchange.inputs.flag("undo") ? CommandAction(UndoCommand{{.stops_run = true}}) : CancelCommand{};
  return submit_command(exchange, runs, exchange.ids[0], action, dry_run);
}

Result<void> post_undo(Exchange& exchange, const RunRequests& runs) {
  const bool dry_run = exchange.inputs.flag("dry_run");
  return submit_command(exchange, runs, exchange.ids[0], UndoCommand{{.task = exchange.inputs.text("task")}},
                        dry_run);
}

Result<void> post_retry(Exchange& exchange, const RunRequests& runs) {
  return post_reopen(exchange, runs, false);
}

Result<void> post_clear(Exchange& exchange, const RunRequests& runs) {
  return post_reopen(exchange, runs, true);
}

Result<void> post_mark(Exchange& exchange, const RunRequests& runs) {
  Inputs& inputs = exchange.inputs;
  MarkRequest request{from_name<TaskState>(inputs.text("state").value_or("")).value_or(TaskState::kPending),
                      inputs.any("output"), inputs.text("note").value_or("")};
  return submit_command(exchange, runs, exchange.ids[0], MarkCommand{exchange.ids[1], std::move(request)});
}

Result<void> post_tell(Exchange& exchange, const RunRequests& runs) {
  return submit_command(exchange, runs, exchange.ids[0],
                        TellCommand{exchange.ids[1], exchange.inputs.text("text").value_or("")});
}

Result<void> post_approve(Exchange& exchange, const RunRequests& runs, const Tokens& tokens) {
  InterruptAnswer answer{{.resolution = Resolution::kApproved}};
  if (auto edited = exchange.inputs.object("arguments")) answer.closing.arguments.emplace(*std::move(edited));
  return submit_answer(exchange, runs, tokens, std::move(answer));
}

Result<void> post_reject(Exchange& exchange, const RunRequests& runs, const Tokens& tokens) {
  return submit_answer(exchange, runs, tokens, {{.resolution = Resolution::kRejected}});
}

Result<void> post_resolve(Exchange& exchange, const RunRequests& runs, const Tokens& tokens) {
  const auto outcome = from_name<Resolution>(exchange.inputs.text("outcome").value_or(""));
  if (outcome != Resolution::kRan && outcome != Resolution::kNotRan) {
    return Error{errors::kUsage, R"("outcome" must be "ran" or "not_ran")"};
  }
  return submit_answer(exchange, runs, tokens, {{.resolution = *outcome}, exchange.inputs.text("output")});
}

Result<void> post_answer(Exchange& exchange, const RunRequests& runs, const Tokens& tokens) {
  InterruptAnswer answer{
      {.resolution = Resolution::kAnswered, .value = exchange.inputs.any_or_null("value")}};
  if (!answer.closing.value)
    return Error{errors::kUsage, R"(the request needs "value", which is the answer)"};
  return submit_answer(exchange, runs, tokens, std::move(answer));
}

}  // namespace perdure
