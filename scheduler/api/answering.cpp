// The routes that answer interrupts.

#include "scheduler/api/answering.hpp"

#include <unistd.h>

#include "engine/base/masked_text.hpp"
#include "scheduler/api/handlers.hpp"
#include "scheduler/http/local_socket.hpp"
#include "scheduler/runtime/new_run.hpp"
#include "scheduler/services/late_calls.hpp"

namespace perdure {
namespace {

Result<void> mask_answer(const Operators& operators, const Dag& dag, InterruptAnswer& answer) {
  InterruptClosed& closing = answer.closing;
  closing.note = operators.mask(dag, std::move(closing.note));
  closing.by = operators.mask(dag, std::move(closing.by));
  if (answer.output) answer.output = operators.mask(dag, *std::move(answer.output));
  const std::string arguments = operators.mask(dag, closing.arguments ? to_json(*closing.arguments) : "");
  return masked_variable_in(arguments) ? secret_in_arguments(arguments) : Result<void>();
}

// The entries of `approvers` that stand for the caller. A plain name stands for one approver only: the Unix
// user, if that is root or the one whose socket this is; else the token, if there is one; else the Unix user.
Result<std::vector<std::string>> approver_names_of(const Service& service, const Exchange& exchange) {
  const std::string& name = exchange.caller;
  std::vector<std::string> entries{(exchange.has_token ? "token:" : "user:") + name};
  if (name.starts_with("token:") || name.starts_with("user:")) return entries;
  // A command that goes straight to PostgreSQL serves only itself, and may be anybody's.
  const bool serves_folder = service.is_daemon || service.runtime.peers() == nullptr;
  static const std::string own_user = name_of_user(::geteuid());
  PERDURE_ASSIGN(const bool has_token, service.tokens.has(name));
  const bool means_token = has_token && name != "root" && !(serves_folder && name == own_user);
  if (means_token == exchange.has_token) entries.push_back(name);
  return entries;
}

Result<void> post_answer(Service& service, Exchange& exchange, InterruptAnswer answer) {
  answer.closing.note = exchange.inputs.text("note").value_or("");
  answer.closing.by = exchange.inputs.text("by").value_or("");
  PERDURE_TRY(exchange.inputs.finish());
  const auto id = parse_interrupt_id(exchange.ids[0]);
  if (!id) return no_such_interrupt(exchange.ids[0]);
  answer.closing.interrupt = id->second;
  PERDURE_ASSIGN(answer.approver_names, approver_names_of(service, exchange));

  Runtime& runtime = service.runtime;
  PERDURE_ASSIGN(const auto live, runtime.open(id->first));
  PERDURE_TRY(check_driver(runtime, live->run.origin.driver));
  PERDURE_TRY(record_answer(service, *live, exchange.caller, std::move(answer)));
  runtime.drive(*live);
  service.reply(exchange, service.status_of(live->run));
  return {};
}

}  // namespace

Error secret_in_arguments(std::string_view masked) {
  return {errors::kUsage, "the edited arguments hold the value of a secret, " +
                              masked_variable_in(masked).value_or("") +
                              ", or its masked form. Arguments are stored, so leave it out"};
}

Result<void> record_answer(Service& service, LiveRun& live, const std::string& actor,
                           InterruptAnswer answer) {
  Runtime& runtime = service.runtime;
  PERDURE_ASSIGN(Task* const task, task_to_answer(live.run, answer.closing.interrupt));
  PERDURE_TRY(service.expiries.settle_overdue(live));  // No daemon may have been there to see the time pass.
  PERDURE_TRY(runtime.reader().load_steps(live.run, *task));
  if (answer.closing.resolution == Resolution::kNotRan)
    PERDURE_TRY(check_cannot_arrive(runtime, live.run, live.run.interrupts[answer.closing.interrupt - 1]));
  PERDURE_TRY(mask_answer(runtime.operators(), task->dag(), answer));
  Result<void> answered;
  runtime.change(live, actor, [&](Decision& decision) {
    answered = answer_interrupt(decision, *task, std::move(answer));
  });
  return answered;
}

Result<void> post_approve(Service& service, Exchange& exchange) {
  InterruptAnswer answer{{.resolution = Resolution::kApproved}};
  if (auto edited = exchange.inputs.object("arguments")) answer.closing.arguments.emplace(*std::move(edited));
  return post_answer(service, exchange, std::move(answer));
}

Result<void> post_reject(Service& service, Exchange& exchange) {
  return post_answer(service, exchange, {{.resolution = Resolution::kRejected}});
}

Result<void> post_resolve(Service& service, Exchange& exchange) {
  const auto outcome = from_name<Resolution>(exchange.inputs.text("outcome").value_or(""));
  if (outcome != Resolution::kRan && outcome != Resolution::kNotRan) {
    return Error{errors::kUsage, R"("outcome" must be "ran" or "not_ran")"};
  }
  return post_answer(service, exchange, {{.resolution = *outcome}, exchange.inputs.text("output")});
}

}  // namespace perdure
