#include "scheduler/commands/plans.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "engine/commands/interrupt_rules.hpp"
#include "engine/commands/lifecycle.hpp"
#include "engine/commands/tell.hpp"
#include "engine/state/graph_walk.hpp"
#include "scheduler/commands/late_calls.hpp"
#include "scheduler/commands/start.hpp"
#include "scheduler/views/status.hpp"

namespace perdure {
namespace {

// Of tasks that are about to run on a definition other than the file's.
std::vector<std::string> reopening_warnings(const Run& run, const ReopenPlan& plan, const CurrentFile& now) {
  if (run.origin.driver != Driver::kDag || now.was_descriptor) return {};
  std::set<const Dag*> kept;
  if (plan.request.file) {
    const std::vector<Task*> cleared = plan.tasks();
    const std::set<const Task*> adopting(cleared.begin(), cleared.end());
    for (const Task* task : tasks_below(cleared)) {
      if (!adopting.contains(task) && !task->removed && !task->started_at) kept.insert(&task->dag());
    }
  } else {
    for (const Task* task : plan.tasks()) kept.insert(&task->dag());
  }
  const auto is_current = [&](const Dag* dag) {
    return now.dag && dag->source.document == (*now.dag)->source.document;
  };
  if (std::ranges::all_of(kept, is_current)) return {};
  if (!plan.request.file) return {changed_file_warning(run)};
  return {
      "the file has changed, and the tasks below keep the definition they were given; --downstream clears "
      "them too"};
}

Result<DefinitionAdopted> definition_for_undo(const Run& run, const CommandFacts& facts) {
  PERDURE_ASSIGN(const std::shared_ptr<const Dag> file, facts.file.dag);
  PERDURE_ASSIGN(JsonObject params, params_for(run, *file));
  PERDURE_ASSIGN(JsonObject env, facts.settings.read_or_keep(*file, run.definitions.back().env));
  PERDURE_TRY(facts.settings.check_are_known(*file, env));
  return DefinitionAdopted{file, std::move(params), std::move(env)};
}

Result<void> check_can_be_cancelled(const Run& run) {
  if (!run.ending || *run.ending == RunState::kCancelled) return {};
  return Error{errors::kConflict, fmt::format("run {} has already ended as {}, so there is nothing to cancel",
                                              run.id, name_of(*run.ending))};
}

CommandPlan deciding(std::function<void(Decision&)> decide) {
  return {.decide = [decide = std::move(decide)](Decision& decision) {
    decide(decision);
    return Result<void>();
  }};
}

class CommandPlanner {
 public:
  CommandPlanner(const RunCommand& command, Run& run, const CommandFacts& facts)
      : command_(command), run_(run), facts_(facts) {}

  Result<CommandPlan> operator()(const StartCommand& start) const { return (*this)(rejoin_of(start)); }

  Result<CommandPlan> operator()(const RejoinCommand& rejoin) const {
    PERDURE_TRY(check_same_run(run_, rejoin));
    CommandPlan plan;
    if (has_other_version(run_, rejoin)) plan.warnings.push_back(changed_file_warning(run_));
    return plan;
  }

  Result<CommandPlan> operator()(const ResumeCommand& /*resume*/) const {
    CommandPlan plan;
    if (!run_.held) return plan;
    plan.decide = [](Decision& decision) {
      decision.record(RunReleased{});
      return Result<void>();
    };
    return plan;
  }

  Result<CommandPlan> operator()(const AnswerCommand& command) const {
    const InterruptAnswer& answer = command.answer;
    PERDURE_ASSIGN(Task* const task, task_to_answer(run_, answer.closing.interrupt));
    CommandPlan plan{.journals = journals_for(run_, *task)};
    if (facts_.was_taken_over) {
      plan.check = [&run = run_, number = answer.closing.interrupt, now = facts_.now] {
        return check_cannot_arrive(run, run.interrupts[number - 1], now);
      };
    }
    plan.decide = [task, &answer](Decision& decision) { return answer_interrupt(decision, *task, answer); };
    return plan;
  }

  Result<CommandPlan> operator()(const ReopenCommand& command) const {
    ReopenRequest request = command.request;
    request.unasked = command.joins && command.joins->renewals <= run_.origin.parent->joined.renewals;
    if (request.file && !run_.ending)
      return Error{errors::kNoMatchingTask, fmt::format("run {} has been set going meanwhile", run_.id)};
    if (command.is_clear || facts_.file.is_pipe) PERDURE_TRY(facts_.file.dag);
    if (command.is_clear) {
      request.file = *facts_.file.dag;
      if (!command.params.empty())
        PERDURE_TRY(check_same_run(run_, {.dag = request.file->id, .params = command.params}));
      PERDURE_ASSIGN(request.env, facts_.settings.read_or_keep(*request.file, run_.definitions.back().env));
    }
    PERDURE_ASSIGN(ReopenPlan planned, plan_reopen(run_, std::move(request)));
    const auto reopening = std::make_shared<const ReopenPlan>(std::move(planned));
    const auto check = [&run = run_, &settings = facts_.settings, reopening]() -> Result<void> {
      PERDURE_TRY(check_reopen(run, *reopening));
      const ReopenRequest& asked = reopening->request;
      return asked.file ? settings.check_are_known(*asked.file, asked.env) : Result<void>();
    };
    const auto decide = [reopening, joins = command.joins](Decision& decision) {
      reopen(decision, *reopening);
      if (joins) decision.record(*joins);
      return Result<void>();
    };
    return CommandPlan{.journals = reopening->journals(),
                       .check = check,
                       .stopped = reopening->tasks(),
                       .decide = decide,
                       .warnings = reopening_warnings(run_, *reopening, facts_.file),
                       .reopening = reopening};
  }

  Result<CommandPlan> operator()(const MarkCommand& command) const {
    PERDURE_ASSIGN(Task* const task, run_.find_task(command.task));
    PERDURE_ASSIGN(const std::vector<Task*> tasks, plan_mark(run_, *task, command.request));
    const auto decide = [tasks, &command](Decision& decision) {
      mark(decision, tasks, command.request);
      return Result<void>();
    };
    return CommandPlan{.journals = tasks, .stopped = tasks, .decide = decide};
  }

  Result<CommandPlan> operator()(const CancelCommand& /*cancel*/) const {
    PERDURE_TRY(check_can_be_cancelled(run_));
    const auto decide = [](Decision& decision) {
      stop_run(decision, StopCause::kCancelled);
      return Result<void>();
    };
    // It stays for its children to stop, for its checks, and for an undo that is to follow.
    const auto has_checks = [](const Task& task) { return task.waits_for(WaitKind::kCheck); };
    return CommandPlan{
        .decide = decide,
        .drives = !run_.children.empty() || run_.undo || std::ranges::any_of(run_.tasks, has_checks)};
  }

  Result<CommandPlan> operator()(const UndoCommand& command) const {
    if (command.request.stops_run && !command.joins) PERDURE_TRY(check_can_be_cancelled(run_));
    CommandPlan plan;
    PERDURE_ASSIGN(plan.undone, plan_undo(run_, command.request));
    std::optional<DefinitionAdopted> file;
    if (reads_file(command_, run_) && !facts_.file.was_descriptor && !run_.is_being_undone()) {
      Result<DefinitionAdopted> fitting = definition_for_undo(run_, facts_);
      if (fitting) {
        file = *std::move(fitting);
      } else {
        plan.warnings.push_back(
            "the run is undone by the definition that it was given, and not by its file: " +
            fitting.error().message);
      }
    }
    plan.decide = [file, task = *plan.undone, &command](Decision& decision) {
      if (file) adopt(decision, file->dag, file->params, file->env);
      if (command.joins) decision.record(*command.joins);
      request_undo(decision, task);
      return Result<void>();
    };
    return plan;
  }

  Result<CommandPlan> operator()(const TellCommand& command) const {
    PERDURE_ASSIGN(Task* const task, run_.find_task(command.task));
    PERDURE_TRY(check_can_be_told(run_, *task, command.text));
    CommandPlan plan =
        deciding([task, &command](Decision& decision) { decision.record(*task, TaskTold{command.text}); });
    plan.drives = false;
    if (has_ended(task->state()))
      plan.warnings.push_back(fmt::format("task {} is {}, so its agent hears this only when it goes on",
                                          task->id, name_of(task->state())));
    return plan;
  }

  // The executor deals with deadlines before every command but a cancel.
  Result<CommandPlan> operator()(const WakeCommand& /*wake*/) const { return CommandPlan{.drives = false}; }

  Result<CommandPlan> operator()(const SignalCommand& command) const {
    const EventWait* wait = open_signal_wait(run_, command.wait);
    if (wait == nullptr)
      return Error{errors::kNoMatchingTask, fmt::format("run {} no longer has that wait", run_.id)};
    CommandPlan plan = deciding([wait, &command](Decision& decision) {
      command.signal ? deliver_signal(decision, *wait, *command.signal) : note_no_signal(decision, *wait);
    });
    if (command.signal || wait->phase == WaitPhase::kEnding) plan.journals = {&run_.task(wait->task)};
    return plan;
  }

  Result<CommandPlan> operator()(const JoinParentCommand& command) const {
    if (!command.joins) return CommandPlan();
    return deciding([&command](Decision& decision) { decision.record(*command.joins); });
  }

  Result<CommandPlan> operator()(const LeaveParentCommand& command) const {
    return deciding([&command](Decision& decision) { leave_parent(decision, command.left); });
  }

  Result<CommandPlan> operator()(const ChildReportCommand& command) const {
    if (!is_news(run_, command.report)) return CommandPlan{.drives = false};
    CommandPlan plan = deciding([&command](Decision& decision) { take_report(decision, command.report); });
    plan.journals = {&run_.task(run_.event_wait(run_.children.at(command.report.child).wait).task)};
    return plan;
  }

  // A command in the foreground is not to go on with every run that was queued behind its own.
  Result<CommandPlan> operator()(const GrantKeyCommand& /*grant*/) const {
    if (!run_.awaits_key())
      return Error{errors::kNoMatchingTask, fmt::format("run {} is not queued for a key", run_.id)};
    CommandPlan plan = deciding([](Decision& decision) { decision.record(KeyGranted{}); });
    plan.drives = facts_.is_in_daemon;
    return plan;
  }

  Result<CommandPlan> operator()(const GrantSessionCommand& grant) const {
    Task* const task = grant.task >= 1 && grant.task <= run_.tasks.size() ? &run_.task(grant.task) : nullptr;
    if (task == nullptr || !task->waits_for(WaitKind::kSession) || task->session->key != grant.key)
      return Error{errors::kNoMatchingTask, fmt::format("run {} is not queued for that session", run_.id)};
    CommandPlan plan = deciding([task, &grant](Decision& decision) {
      decision.record(*task, SessionGranted{grant.number});
      go_on_after_answer(decision, *task);
    });
    plan.drives = facts_.is_in_daemon;
    return plan;
  }

  Result<CommandPlan> plan() const {
    if (command_.code && run_.held)
      return Error{errors::kConflict, fmt::format("run {} {}", run_.id, held_reason(run_))};
    return std::visit(*this, command_.action);
  }

 private:
  const RunCommand& command_;
  Run& run_;
  const CommandFacts& facts_;
};

}  // namespace

bool reads_file(const RunCommand& command, const Run& run) {
  return run.origin.driver == Driver::kDag && (std::holds_alternative<ReopenCommand>(command.action) ||
                                               std::holds_alternative<UndoCommand>(command.action));
}

Result<void> check_fits_driver(const RunCommand& command, Driver driver, bool is_quarantined) {
  if (driver == Driver::kDag || command.code) return {};
  const auto refusal = [&](std::string_view advice) {
    return Error{errors::kConflict, fmt::format("run {} belongs to a program that embeds the library; {}",
                                                command.run_id, advice)};
  };
  // To release it is all that can be done for a program's run.
  if (std::holds_alternative<ResumeCommand>(command.action) && !is_quarantined)
    return refusal("only that program has its tools, so call resume() there, with this id");
  const auto* reopening = std::get_if<ReopenCommand>(&command.action);
  if (reopening == nullptr || !reopening->is_clear) return {};
  return refusal(
      "it has no file to take anew, so start another run there, or if this one failed, run `perdure retry` "
      "and resume it there");
}

Result<CommandPlan> plan_command(const RunCommand& command, Run& run, const CommandFacts& facts) {
  return CommandPlanner(command, run, facts).plan();
}

}  // namespace perdure
