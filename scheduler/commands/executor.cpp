#include "scheduler/commands/executor.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/commands/deadlines.hpp"
#include "scheduler/commands/late_calls.hpp"
#include "scheduler/commands/masking.hpp"
#include "scheduler/commands/plans.hpp"
#include "scheduler/commands/start.hpp"
#include "scheduler/runtime/new_run.hpp"

namespace perdure {
namespace {

template <class Action>
bool is_command(const RunCommand& command) {
  return std::holds_alternative<Action>(command.action);
}

bool lacks_steps(const Task* task) { return task->steps == nullptr; }

}  // namespace

struct Executor::Job {
  RunCommand command;
  CommandDone done;
  std::function<void()> on_stopping;
  CommandFacts facts;
  Ownership::Count unfinished_runs;  // For a start that the queue can refuse.
  LockPtr reservation;
  Runtime::RunHandle live;
  std::shared_ptr<void> keep_alive;
};

void Executor::execute(RunCommand command, CommandDone done, std::function<void()> on_stopping) {
  go(std::make_shared<Job>(Job{std::move(command), std::move(done), std::move(on_stopping)}),
     &Executor::begin);
}

Result<void> Executor::check_takes_work() const {
  if (mode_.takes_work && !runtime_.draining()) return {};
  return Error{errors::kStoreBusy, "the process that holds the store is stopping; try again in a moment"};
}

// A stage returns a refusal, finishes the job, or sees to it that another stage follows.
void Executor::go(const JobPtr& job, Stage stage) {
  if (const Result<void> went = (this->*stage)(job); !went) finish(job, went.error());
}

void Executor::finish(const JobPtr& job, Result<CommandOutcome> outcome) {
  const Job finished = std::exchange(*job, {});  // Its locks go now, whoever still has the pointer.
  finished.done(std::move(outcome));
}

Result<void> Executor::check_may_change(const RunCommand& command, Driver driver, bool is_quarantined) const {
  PERDURE_TRY(check_fits_driver(command, driver, is_quarantined));
  return is_command<CancelCommand>(command) ? Result<void>() : check_driver(runtime_, driver);
}

Result<void> Executor::begin(const JobPtr& job) {
  PERDURE_TRY(check_takes_work());
  const RunCommand& command = job->command;
  if (is_command<StartCommand>(command)) return begin_start(job);
  const auto* reopening = std::get_if<ReopenCommand>(&command.action);
  const bool depends_on_driver =
      !command.code && (is_command<ResumeCommand>(command) ||
                        (reopening != nullptr && reopening->is_clear && !reopening->request.file));
  if (!depends_on_driver || runtime_.loaded(command.run_id) != nullptr) return open(job);
  // To open a run settles what was cut off, which a refusal must leave to the run's own program.
  const auto find = [id = command.run_id](RunReader& reader) { return reader.find(id); };
  reads_.request(kAnyThread, find, [this, job](const Result<StoredRun>& stored) {
    const Result<void> allowed =
        stored ? check_may_change(job->command, driver_of(stored->summary), is_held(stored->summary))
               : stored.error();
    if (allowed) {
      go(job, &Executor::open);
    } else {
      finish(job, allowed.error());
    }
  });
  return {};
}

Result<void> Executor::begin_start(const JobPtr& job) {
  RunCommand& command = job->command;
  const auto& start = std::get<StartCommand>(command.action);
  PERDURE_TRY(check_driver(runtime_, driver_of(start)));
  PERDURE_TRY(check_start(command.run_id, start));
  PERDURE_TRY(mask_command(runtime_.operators(), {}, command.action));
  if (start.room == SIZE_MAX) return reserve(job);
  runtime_.ownership().count_unfinished(std::nullopt, [this, job](Result<Ownership::Count> count) {
    if (!count) return finish(job, count.error());
    job->unfinished_runs = *std::move(count);
    go(job, &Executor::reserve);
  });
  return {};
}

Result<void> Executor::reserve(const JobPtr& job) {
  RunCommand& command = job->command;
  const auto& start = std::get<StartCommand>(command.action);
  if (start.makes_id) command.run_id = make_run_id(start.dag->id, runtime_.loop().now());
  // In a shared store the id is made too random for two processes to hit on, since asking would cost a sync.
  if (start.makes_id && runtime_.coordinator().is_shared()) {
    command.run_id += random_hex(4);
    return create(job);
  }
  runtime_.ownership().reserve(command.run_id, [this, job](Result<LockPtr> reserved) {
    if (reserved) {
      job->reservation = *std::move(reserved);
      go(job, &Executor::open);
    } else if (std::get<StartCommand>(job->command.action).tick) {
      skip_tick_or_refuse(job, reserved.error());
    } else {
      finish(job, reserved.error());
    }
  });
  return {};
}

// The process that has the lock may have made the run, or may yet fail to.
void Executor::skip_tick_or_refuse(const JobPtr& job, const Error& refusal) {
  const auto find = [id = job->command.run_id](RunReader& reader) { return reader.find(id); };
  reads_.request(kAnyThread, find, [job, refusal](const Result<StoredRun>& stored) {
    finish(job, stored ? Result<CommandOutcome>(CommandOutcome{stored->summary.id}) : refusal);
  });
}

Result<void> Executor::open(const JobPtr& job) {
  const std::string run_id = job->command.run_id;
  runtime_.open(run_id, [this, job](const Result<Runtime::RunHandle>& live) {
    const auto* start = std::get_if<StartCommand>(&job->command.action);
    const bool exists = live || live.error().type == errors::kPurged;
    if (start != nullptr && !live && live.error().type == errors::kNotFound) {
      go(job, &Executor::create);
    } else if (start != nullptr && start->tick && exists) {
      finish(job, CommandOutcome{job->command.run_id});
    } else if (start != nullptr && start->makes_id && exists) {
      job->command.run_id = make_run_id(start->dag->id, runtime_.loop().now());
      go(job, &Executor::open);
    } else if (live) {
      job->live = *live;
      job->keep_alive = runtime_.keep_loaded(**live);
      go(job, &Executor::admit);
    } else {
      finish(job, live.error());
    }
  });
  return {};
}

Result<void> Executor::create(const JobPtr& job) {
  PERDURE_TRY(check_takes_work());
  PERDURE_ASSIGN(Runtime::RunHandle live,
                 create_started_run(runtime_, SettingSource::of(runtime_, mode_), job->command,
                                    job->unfinished_runs ? job->unfinished_runs() : 0));
  finish(job, CommandOutcome{.run_id = live->run.id, .created = true, .live = live});
  return {};
}

Result<void> Executor::admit(const JobPtr& job) {
  PERDURE_TRY(check_takes_work());
  RunCommand& command = job->command;
  const Run& run = job->live->run;
  if (const auto* start = std::get_if<StartCommand>(&command.action)) {
    if (driver_of(*start) == Driver::kLibrary) return run_is_in_use(run.id);
    command.action = rejoin_of(*start);
  } else {
    PERDURE_TRY(mask_command(runtime_.operators(), dags_of(run), command.action));
  }
  // A mistaken start must not so much as time an interrupt out.
  if (const auto* rejoin = std::get_if<RejoinCommand>(&command.action))
    PERDURE_TRY(check_same_run(run, *rejoin));
  PERDURE_TRY(check_may_change(command, run.origin.driver, run.held.has_value()));
  return read_facts(job);
}

Result<void> Executor::read_facts(const JobPtr& job) {
  const Run& run = job->live->run;
  const auto* reopening = std::get_if<ReopenCommand>(&job->command.action);
  if (reopening != nullptr && reopening->request.file) {
    job->facts.file.dag = reopening->request.file;
  } else if (reads_file(job->command, run)) {
    files_.read_again(*run.definitions.back().dag, [this, job](CurrentFile file) {
      job->facts.file = std::move(file);
      go(job, &Executor::decide);
    });
    return {};
  }
  const auto* answering = std::get_if<AnswerCommand>(&job->command.action);
  if (answering == nullptr || answering->answer.closing.resolution != Resolution::kNotRan ||
      !runtime_.coordinator().is_shared())
    return decide(job);
  const std::uint32_t number = answering->answer.closing.interrupt;
  PERDURE_ASSIGN(const Task* const task, task_to_answer(job->live->run, number));
  const auto read = [&store = reads_.store(), id = run.id, of_task = task->number,
                     step = run.interrupts[number - 1].request.step](RunReader& /*reader*/) {
    return was_cut_off_by_takeover(store, id, of_task, step);
  };
  reads_.request(kAnyThread, read, [this, job](const Result<bool>& was_cut_off) {
    if (was_cut_off) {
      job->facts.was_taken_over = *was_cut_off;
      go(job, &Executor::decide);
    } else {
      finish(job, was_cut_off.error());
    }
  });
  return {};
}

void Executor::load_then_decide(const JobPtr& job, const std::vector<Task*>& tasks) {
  runtime_.load_steps(*job->live, tasks, [this, job](const Result<void>& loaded) {
    if (loaded) {
      go(job, &Executor::decide);
    } else {
      finish(job, loaded.error());
    }
  });
}

// No daemon may have been there to see the time pass.
void Executor::expire_overdue(LiveRun& live) {
  if (live.run.held) return;  // Someone may have answered in time, after the backup was made.
  bool any = false;
  // One whose steps are missing has fallen due just now, and has its timer.
  for (bool expired = true;
       expired && next_expiry(live.run).value_or(Timestamp::max()) <= runtime_.loop().now(); any |= expired)
    runtime_.change(live, {}, [&](Decision& decision) { expired = expire_next(decision); });
  if (any) runtime_.drive(live);
}

Result<void> Executor::decide(const JobPtr& job) {
  const RunCommand& command = job->command;
  const Runtime::RunHandle live = job->live;
  job->facts.settings = SettingSource::of(runtime_, mode_);
  job->facts.now = runtime_.loop().now();
  job->facts.is_in_daemon = runtime_.keeps_time();
  const bool keeps_time = !is_command<CancelCommand>(command) && !is_command<LeaveParentCommand>(command) &&
                          !is_command<UndoCommand>(command);
  if (keeps_time) {
    const std::vector<Task*> overdue = overdue_tasks(live->run, job->facts.now);
    if (std::ranges::any_of(overdue, lacks_steps)) {
      load_then_decide(job, overdue);
      return {};
    }
    expire_overdue(*live);
  }
  PERDURE_ASSIGN(CommandPlan plan, plan_command(command, live->run, job->facts));
  if (std::ranges::any_of(plan.journals, lacks_steps)) {
    load_then_decide(job, plan.journals);
    return {};
  }
  PERDURE_TRY(plan.check());
  // They may end otherwise than was planned for, so it is all done again.
  std::erase_if(plan.stopped, [](const Task* task) { return !task->attempt; });
  if (!plan.stopped.empty()) {
    if (job->on_stopping) std::exchange(job->on_stopping, nullptr)();
    runtime_.stop_tasks(*live, std::move(plan.stopped), [this, job] { go(job, &Executor::decide); });
    return {};
  }
  const bool was_quarantined = live->run.held.has_value();
  Result<void> decided;
  if (plan.decide)
    runtime_.change(*live, command.actor, [&](Decision& decision) { decided = plan.decide(decision); });
  PERDURE_TRY(decided);
  if (was_quarantined && keeps_time) expire_overdue(*live);
  // Last, since a run that is refused must be left with nothing that the API could drive.
  if (command.code) attach_code(live->run, command.code);
  if (plan.drives) runtime_.drive(*live);
  finish(job, CommandOutcome{.run_id = live->run.id, .warnings = std::move(plan.warnings), .live = live});
  return {};
}

}  // namespace perdure
