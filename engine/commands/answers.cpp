#include "engine/commands/answers.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "engine/commands/interrupt_rules.hpp"

namespace perdure {
namespace {

Error already_closed(const std::string& id, const Interrupt& interrupt) {
  const InterruptClosed& closing = *interrupt.closing;
  return {
      errors::kConflict,
      fmt::format("interrupt {} was already closed as {} by {} at {}", id, name_of(closing.resolution),
                  call_label(interrupt.closed_by.empty() ? "the engine" : interrupt.closed_by, closing.by),
                  format_timestamp(interrupt.closed_at))};
}

Result<void> check_approver(const Decision& decision, const Interrupt& interrupt,
                            const std::vector<std::string>& own) {
  const std::vector<std::string>& approvers = approvers_of(decision.run, interrupt);
  const InterruptRaised& request = interrupt.request;
  if (approvers.empty() || std::ranges::find_first_of(approvers, own) != approvers.end()) return {};
  std::string message = fmt::format(
      "{} is not among the `approvers` of {}: {}", decision.actor,
      request.approvers.empty() ? "task " + decision.run.task(interrupt.task).id : "tool " + request.tool,
      fmt::join(approvers, ", "));
  const auto is_namesake = [&](const std::string& listed) {
    return listed == decision.actor || listed.ends_with(":" + decision.actor);
  };
  if (!own.empty() && std::ranges::any_of(approvers, is_namesake)) {
    message += fmt::format(". A token and a Unix user of one name are different approvers, and you are {}",
                           own.front());
  }
  return Error{errors::kForbidden, std::move(message)};
}

// For a call that needs several approvals. Returns the record of this one, unless it is the last. Then the
// answer is given the arguments that all of them have approved.
Result<std::optional<ApprovalGiven>> count_approval(const Decision& decision, const Interrupt& interrupt,
                                                    InterruptClosed& closing) {
  const Json& shown = interrupt.edit ? *interrupt.edit : interrupt.request.arguments;
  ApprovalGiven given{interrupt.number, closing.note, closing.by};
  if (closing.arguments && canonical_json(*closing.arguments) != canonical_json(shown)) {
    given.arguments.emplace(*closing.arguments);
    return std::optional(std::move(given));
  }
  const auto is_own = [&](const GivenApproval& earlier) {
    return person_in(earlier.approver) == person_in(decision.actor);
  };
  if (std::ranges::any_of(interrupt.approvals, is_own)) {
    return Error{errors::kConflict,
                 fmt::format("{} has approved interrupt {} already, and it needs {} different approvers",
                             decision.actor, interrupt_id(decision.run.id, interrupt.number),
                             interrupt.request.approvals)};
  }
  // The edit may have come after they read the request. Whoever it has made approve again knows of it.
  if (interrupt.edit && !closing.arguments && std::ranges::none_of(interrupt.voided, is_own)) {
    return Error{errors::kConflict, fmt::format("{} has edited the arguments. To approve them as they are "
                                                "now, give them with your approval: --args {}",
                                                interrupt.approvals.front().approver,
                                                shell_word(abbreviate(to_json(shown), 10'000)))};
  }
  closing.arguments.emplace(shown);
  if (interrupt.approvals.size() + 1 < interrupt.request.approvals) return std::optional(std::move(given));
  return std::optional<ApprovalGiven>();
}

}  // namespace

const std::vector<std::string>& approvers_of(const Run& run, const Interrupt& interrupt) {
  const std::vector<std::string>& own = interrupt.request.approvers;
  return own.empty() ? run.task(interrupt.task).def->interrupts.approvers : own;
}

Error no_such_interrupt(std::string_view id) {
  return {errors::kNotFound, fmt::format("there is no interrupt \"{}\"; `perdure inbox` lists the open ones",
                                         abbreviate(id, Limits::kNameBytes))};
}

Result<Task*> task_to_answer(Run& run, std::uint32_t interrupt) {
  if (interrupt < 1 || interrupt > run.interrupts.size())
    return no_such_interrupt(interrupt_id(run.id, interrupt));
  return &run.task(run.interrupts[interrupt - 1].task);
}

Result<void> answer_interrupt(Decision& decision, Task& task, InterruptAnswer answer) {
  const Interrupt& interrupt = decision.run.interrupts[answer.closing.interrupt - 1];
  const InterruptRules& rules = rules_of(interrupt.request.kind);
  const std::string id = interrupt_id(decision.run.id, interrupt.number);
  if (interrupt.closing) return already_closed(id, interrupt);
  PERDURE_TRY(rules.check_resolution(id, answer.closing.resolution));
  PERDURE_TRY(check_approver(decision, interrupt, answer.approver_names));
  std::optional<ApprovalGiven> partial;
  if (interrupt.request.approvals > 1 && answer.closing.resolution == Resolution::kApproved) {
    PERDURE_ASSIGN(partial, count_approval(decision, interrupt, answer.closing));
  }
  PERDURE_ASSIGN(StepFinished end, rules.end_of_step(decision.run, task, interrupt.request, answer));
  if (partial) {
    decision.record(task, *std::move(partial));
    return {};
  }
  decision.record(task, std::move(end));
  decision.record(task, std::move(answer.closing));
  rules.on_closed(decision, task, interrupt);
  return {};
}

void expire_interrupt(Decision& decision, const Interrupt& interrupt) {
  Task& task = decision.run.task(interrupt.task);
  decision.record(task, InterruptExpired{interrupt.number});
  rules_of(interrupt.request.kind).on_expired(decision, task, interrupt);
}

}  // namespace perdure
