// Which runs are loaded, and what they do next. runtime_commit.cpp has what happens to their decisions.

#include "scheduler/runtime/runtime.hpp"

#include <algorithm>

#include "engine/run/lifecycle.hpp"

namespace perdure {
namespace {

// Tasks that finish without waiting for anything would otherwise keep the loop from all other work.
constexpr std::size_t kStartsPerTurn = 512;

std::uint32_t running_tasks(const Run& run) {
  return run.tasks_in_state[static_cast<std::size_t>(TaskState::kRunning)];
}

}  // namespace

Runtime::Runtime(EventLoop& loop, const Store& store, Committer& committer, Operators& operators,
                 RuntimeOptions options)
    : loop_(loop),
      store_(store),
      committer_(committer),
      operators_(operators),
      options_(std::move(options)),
      reader_(store) {}

Runtime::RunHandle Runtime::create(std::string id, RunCreated origin, std::shared_ptr<const Dag> dag,
                                   JsonObject params, const std::string& actor) {
  auto live = std::make_shared<LiveRun>(id);
  live->head = empty_chain(id);
  ++live->head.epoch;
  live->carried_on = true;
  PERDURE_CHECK(runs_.emplace(std::move(id), live).second);
  change(*live, actor, [&](Decision& decision) {
    create_run(decision, std::move(origin), std::move(dag), std::move(params));
  });
  return live;
}

Result<Runtime::RunHandle> Runtime::open(std::string_view id) {
  if (const auto found = runs_.find(id); found != runs_.end()) return found->second;
  PERDURE_ASSIGN(StoredRun stored, reader_.find(id));
  auto live = std::make_shared<LiveRun>(std::string(id));
  PERDURE_TRY(reader_.load_state(live->run));
  std::vector<Task*> cut_off;
  for (Task& task : live->run.tasks) {
    if (task.state() != TaskState::kRunning) continue;
    PERDURE_TRY(reader_.load_steps(live->run, task));
    cut_off.push_back(&task);
  }
  live->head = stored.head;
  ++live->head.epoch;
  live->summary = std::move(stored.summary);
  runs_.emplace(id, live);
  change(*live, {}, [&](Decision& decision) {
    for (Task* task : cut_off) recover_task(decision, *task);
  });
  loop_.post([this, live] { release_if_done(*live); });
  return live;
}

void Runtime::carry_on(LiveRun& live) {
  if (std::exchange(live.carried_on, true)) return;
  for (Task& task : live.run.tasks) {
    if (task.state() == TaskState::kQueued || task.state() == TaskState::kUpForRetry) track(live, task);
  }
  advance(live);
}

LiveRun* Runtime::loaded(std::string_view id) const {
  const auto found = runs_.find(id);
  return found == runs_.end() ? nullptr : found->second.get();
}

void Runtime::change(LiveRun& live, const std::string& actor, const std::function<void(Decision&)>& decide) {
  if (failed_) return;
  Decision decision(live.run, loop_.now(), actor);
  decide(decision);
  submit(live, decision);
  advance(live);
}

void Runtime::stop_tasks(LiveRun& live, std::vector<Task*> tasks, std::function<void()> then) {
  live.holds.push_back({tasks, std::move(then)});
  change(live, {}, [&](Decision& decision) {
    for (Task* task : tasks) suspend_task(decision, *task, false);
  });
}

void Runtime::advance(LiveRun& live) {
  if (failed_ || wait_for_holds(live)) return;
  Decision decision(live.run, loop_.now());
  settle(decision);
  if (live.carried_on && !draining_) start_queued(live, decision);
  submit(live, decision);
}

bool Runtime::wait_for_holds(LiveRun& live) {
  const auto is_running = [](const Task* task) { return task->attempt != nullptr; };
  while (!live.holds.empty() && std::ranges::none_of(live.holds.front().tasks, is_running)) {
    const std::function<void()> then = std::move(live.holds.front().then);
    live.holds.erase(live.holds.begin());
    then();
  }
  return !live.holds.empty();
}

void Runtime::start_queued(LiveRun& live, Decision& decision) {
  Run& run = live.run;
  for (std::size_t started = 0; running_tasks(run) < Limits::kActiveTasksPerRun;) {
    submit(live, decision);
    if (live.queue.empty() || started == kStartsPerTurn) return;
    Task& task = *live.queue.front();
    live.queue.pop_front();
    if (task.state() != TaskState::kQueued) continue;
    if (const auto read = reader_.load_steps(run, task); read) {
      start_task(decision, task);
    } else {
      decision.record(task, TaskEnded{.failure = permanent(read.error()), .usage = task.usage});
    }
    settle(decision);
    ++started;
  }
}

void Runtime::drain(bool at_once) {
  draining_ = true;
  for (const auto& [id, live] : runs_) {
    change(*live, {}, [&](Decision& decision) {
      for (Task& task : decision.run.tasks) suspend_task(decision, task, at_once);
    });
    loop_.post([this, kept = live] { release_if_done(*kept); });
  }
}

void Runtime::when_idle(std::function<void()> done) {
  if (runs_.empty()) {
    done();
  } else {
    idle_waiters_.push_back(std::move(done));
  }
}

void Runtime::release_if_done(LiveRun& live) {
  const bool has_work = live.carried_on && !draining_ && !live.run.ending;
  if (has_work || live.unfinished_commits > 0 || running_tasks(live.run) > 0 ||
      loaded(live.run.id) != &live) {
    return;
  }
  for (const auto& activity : live.activities) loop_.cancel(activity.second.timer);
  const RunHandle kept = runs_.extract(live.run.id).mapped();
  for (RunObserver* observer : observers_) observer->on_released(live.run);
  if (!runs_.empty()) return;
  for (const auto& done : std::exchange(idle_waiters_, {})) done();
}

}  // namespace perdure
