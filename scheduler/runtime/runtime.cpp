// Which runs are loaded, and what they do next. runtime_commit.cpp has what happens to their decisions.

#include "scheduler/runtime/runtime.hpp"

#include <algorithm>

#include "engine/commands/lifecycle.hpp"

namespace perdure {
namespace {

// Tasks that finish without waiting for anything would otherwise keep the loop from all other work.
constexpr std::size_t kStartsPerTurn = 512;

}  // namespace

Runtime::Runtime(EventLoop& loop, const Store& store, Committer& committer, Operators& operators,
                 RuntimeOptions options)
    : loop_(loop),
      store_(store),
      committer_(committer),
      operators_(operators),
      options_(std::move(options)),
      reader_(store),
      cells_(store, [this](Write write, std::function<void()> then) {
        this->write(std::move(write), std::move(then));
      }) {
  if (store.membership() == nullptr) return;
  peers_ = std::make_unique<Peers>(*this, *store.membership());
  slots_ = std::make_unique<ClusterSlots>(*this, *peers_);
  dispatcher_.share_with(*slots_);
}

Runtime::RunHandle Runtime::create(std::string id, RunCreated origin, DefinitionAdopted definition,
                                   const std::string& actor) {
  auto live = std::make_shared<LiveRun>(id);
  live->run.keys = &keys_;
  live->head = empty_chain(id);
  ++live->head.epoch;
  live->is_driven = takes_on(origin);
  if (peers_) live->ownership = peers_->take_new(hold_on_run(id));
  PERDURE_CHECK(runs_.emplace(std::move(id), live).second);
  change(*live, actor,
         [&](Decision& decision) { create_run(decision, std::move(origin), std::move(definition)); });
  if (!peers_) return live;
  ++uncommitted_runs_[live->run.origin.dag];
  when_durable([this, counted = live->run.origin.dag] {
    if (--uncommitted_runs_[counted] == 0) uncommitted_runs_.erase(counted);
  });
  return live;
}

Result<Runtime::RunHandle> Runtime::open(std::string_view id) {
  if (const auto found = runs_.find(id); found != runs_.end()) return found->second;
  if (const auto found = purging_.find(id); found != purging_.end()) return purged_error(found->second);
  PERDURE_ASSIGN(HoldPtr hold, reserve(id));
  Result<RunHandle> live = load(id);
  const bool is_gone =
      !live && (live.error().type == errors::kNotFound || live.error().type == errors::kPurged);
  if (hold && is_gone) hold->ending.change = SetHold::Change::kDrop;
  if (live) (*live)->ownership = std::move(hold);
  return live;
}

Result<Runtime::RunHandle> Runtime::load(std::string_view id) {
  PERDURE_ASSIGN(StoredRun stored, reader_.find_whole(id));
  auto live = std::make_shared<LiveRun>(std::string(id));
  live->run.keys = &keys_;
  PERDURE_TRY(reader_.load_state(live->run));
  std::vector<Task*> cut_off;
  for (Task& task : live->run.tasks) {
    if (!task.is_working()) continue;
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

void Runtime::drive(LiveRun& live) {
  if (live.is_driven || live.run.held || live.run.definitions.back().dag->lacks_code || !takes_on(live))
    return;
  live.is_driven = true;
  for (Task& task : live.run.tasks) {
    if (task.state() == TaskState::kUpForRetry) track(live, task);
  }
  advance(live);
}

LiveRun* Runtime::loaded(std::string_view id) const {
  const auto found = runs_.find(id);
  return found == runs_.end() ? nullptr : found->second.get();
}

void Runtime::change(LiveRun& live, const std::string& actor, const std::function<void(Decision&)>& decide) {
  Decision decision(live.run, loop_.now(), actor);
  decide(decision);  // Also after a failure, when nothing of it gets out: the caller counts on it.
  if (failed_ || (peers_ && !peers_->check_lease())) return;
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
  if (failed_) return;
  const bool held = wait_for_holds(live);
  dispatcher_.hold_run(live.run, held);
  if (!held) {
    Decision decision(live.run, loop_.now());
    move_along(live, decision);
  }
  dispatch();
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

// Settles the run, and brings its place in the dispatcher and its deadline up to date.
void Runtime::move_along(LiveRun& live, Decision& decision) {
  settle(decision);
  submit(live, decision);
  if (live.run.rests()) {
    dispatcher_.remove_run(live.run);
  } else if (live.is_driven && !dispatcher_.has_run(live.run)) {
    dispatcher_.add_run(live.run, std::max(live.backfill_runs, live.run.origin.backfill_runs));
  }
  const std::optional<Timestamp> deadline = live.is_driven ? deadline_of(live.run) : std::nullopt;
  if (std::exchange(live.deadline, deadline) == deadline) return;
  loop_.cancel(std::exchange(live.deadline_timer, 0));
  if (!deadline) return;
  const auto time_out = [this, &live] {
    change(live, {}, [](Decision& late) { stop_run(late, StopCause::kTimedOut); });
  };
  // A run that is found overdue must start nothing first.
  if (*deadline <= loop_.now()) {
    time_out();
  } else {
    live.deadline_timer = loop_.at(*deadline, time_out);
  }
}

void Runtime::dispatch() {
  for (std::size_t started = 0; !draining_ && !failed_ && !dispatch_posted_; ++started) {
    if (started == kStartsPerTurn) {
      dispatch_posted_ = true;
      loop_.post([this] {
        dispatch_posted_ = false;
        dispatch();
      });
      return;
    }
    const std::optional<Dispatcher::Choice> choice = dispatcher_.next();
    if (!choice) return;
    Task& task = *choice->task;
    Decision decision(*choice->run, loop_.now());
    if (const auto read = reader_.load_steps(decision.run, task); read) {
      start_task(decision, task);
    } else {
      decision.record(task, TaskEnded{.failure = permanent(read.error()), .usage = task.usage});
    }
    move_along(*loaded(decision.run.id), decision);
  }
}

void Runtime::steer(const std::function<void(Dispatcher&)>& change) {
  change(dispatcher_);
  dispatch();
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
  if (failed_) return;  // Its tasks can no longer be brought to rest.
  const bool has_work = live.is_driven && !draining_ && !live.run.rests();
  if (has_work || live.unfinished_commits > 0 || !live.calls.empty() || loaded(live.run.id) != &live) {
    return;
  }
  for (const auto& activity : live.activities) loop_.cancel(activity.second.timer);
  loop_.cancel(live.deadline_timer);
  dispatcher_.remove_run(live.run);
  const RunHandle kept = runs_.extract(live.run.id).mapped();
  for (RunObserver* observer : observers_) observer->on_released(live.run);
  give_up_ownership(live);
  if (!runs_.empty()) return;
  for (const auto& done : std::exchange(idle_waiters_, {})) done();
}

}  // namespace perdure
