#include "scheduler/commands/dry_runs.hpp"

#include "engine/commands/lifecycle.hpp"
#include "scheduler/commands/plans.hpp"
#include "scheduler/runtime/fork_sources.hpp"
#include "scheduler/views/dry_run.hpp"
#include "scheduler/views/run_owner.hpp"
#include "scheduler/views/undo.hpp"

namespace perdure {
namespace {

// As taking the run over would.
void settle_cut_off_tasks(Run& run, Timestamp now) {
  Decision recovery(run, now);
  for (Task& task : run.tasks) {
    if (task.is_working()) recover_task(recovery, task);
  }
  settle(recovery);
}

Result<JsonObject> forecast_cancel(RunCopy& copy, RunReader& reader) {
  Run& run = copy.run();
  std::vector<const Task*> stopped;
  for (Task& task : run.tasks) {
    if (task.is_group() || run.ending || (has_ended(task.state()) && !task.has_open_interrupts())) continue;
    PERDURE_TRY(copy.load_steps(reader, task));
    stopped.push_back(&task);
  }
  return cancel_dry_run_view(run, stopped);
}

Result<JsonObject> forecast_undo(RunCopy& copy, RunReader& reader, const CommandPlan& plan, Timestamp now) {
  Run& run = copy.run();
  PERDURE_ASSIGN(JsonObject view, forecast_cancel(copy, reader));
  for (Task& task : run.tasks) PERDURE_TRY(copy.load_steps(reader, task));
  Decision decision(run, now);
  PERDURE_TRY(plan.decide(decision));
  PERDURE_ASSIGN(view["undo"], undo_forecast(run, *plan.undone));
  view["warnings"] = JsonArray(plan.warnings.begin(), plan.warnings.end());
  return view;
}

Result<JsonObject> forecast_on(RunCopy& copy, RunReader& reader, const RunCommand& command,
                               const CommandFacts& facts) {
  PERDURE_ASSIGN(const CommandPlan plan, plan_command(command, copy.run(), facts));
  if (plan.undone) return forecast_undo(copy, reader, plan, facts.now);
  if (!plan.reopening) return forecast_cancel(copy, reader);
  for (Task* task : plan.journals) PERDURE_TRY(copy.load_steps(reader, *task));
  PERDURE_TRY(plan.check());
  if (const std::optional<ForkOrigin>& fork = copy.run().origin.fork) {
    ForkSources sources(*fork);
    for (Task* task : plan.reopening->tasks()) {
      PERDURE_ASSIGN(task->recording, sources.recording_of(reader, task->id));
    }
  }
  JsonObject view = dry_run_view(copy.run(), *plan.reopening, facts.now);
  view["warnings"] = JsonArray(plan.warnings.begin(), plan.warnings.end());
  return view;
}

}  // namespace

struct DryRuns::Rehearsal {
  RunCommand command;
  bool is_owned = false;  // Otherwise the tasks that the store has as running were cut off.
  std::unique_ptr<RunCopy> copy;
  CommandFacts facts;
};

void DryRuns::forecast(RunCommand command, std::function<void(Result<std::string>)> done) {
  const std::string run_id = command.run_id;
  const auto rehearsal =
      std::make_shared<Rehearsal>(Rehearsal{std::move(command), runtime_.loaded(run_id) != nullptr});
  const auto read = [rehearsal, &store = reads_.store()](RunReader& reader) -> Result<void> {
    auto copy = std::make_unique<RunCopy>(rehearsal->command.run_id, /*keeps_logs=*/false);
    PERDURE_TRY(copy->catch_up(reader));
    const Run& run = copy->run();
    PERDURE_TRY(check_fits_driver(rehearsal->command, run.origin.driver, run.held.has_value()));
    if (!rehearsal->is_owned) rehearsal->is_owned = !OwnerReader(store, false).owner_of(run.id).name.empty();
    rehearsal->copy = std::move(copy);
    return {};
  };
  reads_.request(run_id, read, [this, rehearsal, done = std::move(done)](const Result<void>& copied) {
    if (!copied) return done(copied.error());
    const Run& run = rehearsal->copy->run();
    if (!reads_file(rehearsal->command, run)) return rehearse(rehearsal, done);
    files_.read_again(*run.definitions.back().dag, [this, rehearsal, done](CurrentFile file) {
      rehearsal->facts.file = std::move(file);
      rehearse(rehearsal, done);
    });
  });
}

void DryRuns::rehearse(const std::shared_ptr<Rehearsal>& rehearsal,
                       std::function<void(Result<std::string>)> done) {
  rehearsal->facts.settings = SettingSource::of(runtime_, mode_);
  rehearsal->facts.now = runtime_.loop().now();
  const auto work = [rehearsal, &store = reads_.store()](RunReader& reader) -> Result<std::string> {
    StoreKeyBook keys(store);
    const std::unique_ptr<RunCopy> copy = std::move(rehearsal->copy);
    copy->run().keys = &keys;
    if (!rehearsal->is_owned) settle_cut_off_tasks(copy->run(), rehearsal->facts.now);
    PERDURE_ASSIGN(JsonObject view, forecast_on(*copy, reader, rehearsal->command, rehearsal->facts));
    return to_json(std::move(view));
  };
  reads_.request(rehearsal->command.run_id, work, std::move(done));
}

}  // namespace perdure
