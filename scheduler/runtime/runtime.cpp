// Which runs are loaded, and what they do next. runtime_commit.cpp has what happens to their decisions.

#include "scheduler/runtime/runtime.hpp"

#include <algorithm>

#include "engine/commands/lifecycle.hpp"
#include "scheduler/runtime/fork_sources.hpp"
#include "scheduler/runtime/session_rows.hpp"

namespace perdure {
namespace {

// Tasks that finish without waiting for anything would otherwise keep the loop from all other work.
constexpr std::size_t kStartsPerTurn = 512;
constexpr std::size_t kTasksSettledPerTurn = 8192;

bool is_in_hand(const LiveRun& live) {
  return live.unfinished_commits + live.loads + live.keepers > 0 || !live.calls.empty();
}

// Whether only another run can move it on.
bool is_passive(const Run& run) { return run.awaits_key() || (run.waiting && run.sleeps == 0); }

}  // namespace

Runtime::Runtime(EventLoop& loop, const Store& store, Committer& committer, Operators& operators,
                 RuntimeOptions options)
    : loop_(loop),
      store_(store),
      operators_(operators),
      options_(std::move(options)),
      commits_(committer, [this](const Error& error) { take_failure(error); }) {
  if (coordinator_->is_shared())
    slots_.emplace(store, loop, commits_, *side_, *coordinator_, dispatcher_,
                   [this] { take_news_of_slots(); });
}

Runtime::RunHandle Runtime::create(std::string id, RunCreated origin, DefinitionAdopted definition,
                                   const std::string& actor) {
  auto live = std::make_shared<LiveRun>(id);
  live->run.keys = &keys_;
  live->head = empty_chain(id);
  ++live->head.epoch;
  ownership_.take_new(*live, origin);
  PERDURE_CHECK(runs_.emplace(std::move(id), live).second);
  change(*live, actor,
         [&](Decision& decision) { create_run(decision, std::move(origin), std::move(definition)); });
  return live;
}

void Runtime::open(std::string_view id, std::function<void(Result<RunHandle>)> done) {
  if (const auto found = runs_.find(id); found != runs_.end()) return done(found->second);
  if (const auto found = purging_.find(id); found != purging_.end()) return done(purged_error(found->second));
  const auto [opening, is_first] = opening_.try_emplace(std::string(id));
  opening->second.waiters.push_back(std::move(done));
  if (!is_first) return;
  ownership_.reserve(id, [this, run_id = std::string(id)](Result<LockPtr> reserved) {
    if (!reserved) return finish_opening(run_id, reserved.error());
    opening_.at(run_id).ownership = *std::move(reserved);
    side_->request(
        [&reader = reader_, run_id, recent = recent_.take(run_id)]() mutable {
          return load_run(reader, run_id, std::move(recent));
        },
        [this, run_id](Result<LoadedRun> read) { finish_opening(run_id, std::move(read)); });
  });
}

void Runtime::finish_opening(const std::string& id, Result<LoadedRun> read) {
  if (has_failed()) return;
  const Opening opening = std::move(opening_.extract(id).mapped());
  const Result<RunHandle> live = take_over(std::move(read), opening.ownership);
  // One of them may create the run that the others did not find.
  for (const auto& done : opening.waiters) done(runs_.contains(id) ? runs_.at(id) : live);
}

Result<Runtime::RunHandle> Runtime::open_at_start(const std::string& id) {
  PERDURE_CHECK(!coordinator_->is_shared() && !is_in_use(id));
  return take_over(load_run(reader_, id, nullptr), coordinator_->lock_at_once(lock_of_run(id)));
}

Result<Runtime::RunHandle> Runtime::take_over(Result<LoadedRun> loaded, LockPtr ownership) {
  if (!loaded) {
    const bool is_gone = loaded.error().type == errors::kNotFound || loaded.error().type == errors::kPurged;
    if (ownership && is_gone) ownership->drop_on_release();
    return loaded.error();
  }
  RunHandle live = loaded->live;
  live->run.keys = &keys_;
  live->ownership = std::move(ownership);
  live->head = loaded->stored.head;
  ++live->head.epoch;
  live->summary = std::move(loaded->stored.summary);
  live->is_listed_without_place = live->run.lacks_place;
  runs_.emplace(live->run.id, live);
  for (RunObserver* observer : observers_) observer->on_loaded(live->run);
  if (const auto dormant = dormant_.extract(live->run.id)) {
    live->backfill_runs = dormant.mapped().backfill_runs;
    dispatcher_.take_back(live->run);
    start_driving(*live);
  }
  change(*live, {}, [&](Decision& decision) {
    for (Task* task : loaded->cut_off) recover_task(decision, *task);
  });
  loop_.post([this, live] { release_if_done(*live); });
  return live;
}

// Steps are dropped only once they are on disk, and not while a load is under way. So what a load reads is
// whole, unless the task has got its steps from elsewhere meanwhile.
void Runtime::load_steps(LiveRun& live, const std::vector<Task*>& tasks,
                         std::function<void(Result<void>)> done) {
  std::vector<TaskNumber> missing;
  std::vector<TaskNumber> all;
  for (Task* task : tasks) {
    if (!task->steps && task->attempts == 0) task->steps = std::make_unique<StepLog>();
    if (!task->steps) missing.push_back(task->number);
    all.push_back(task->number);
  }
  if (missing.empty()) return done({});
  ++live.loads;
  for (const TaskNumber number : all) ++live.activities[number].loads;
  const auto logs = std::make_shared<std::vector<std::unique_ptr<StepLog>>>();
  const auto finish = [this, kept = live.shared_from_this(), missing, all, logs,
                       done = std::move(done)](const Result<void>& read) {
    if (has_failed()) return;
    for (std::size_t i = 0; i < logs->size(); ++i) {
      if (Task& task = kept->run.task(missing[i]); !task.steps) task.steps = std::move((*logs)[i]);
    }
    done(read);
    --kept->loads;
    for (const TaskNumber number : all) {
      --kept->activities[number].loads;
      drop_idle_steps(*kept, number);
    }
    release_if_done(*kept);
  };
  const auto read_logs = [this, id = live.run.id, missing, logs]() -> Result<void> {
    for (const TaskNumber number : missing) {
      PERDURE_ASSIGN(auto steps, reader_.read_steps(id, number));
      logs->push_back(std::move(steps));
    }
    return {};
  };
  side_->request(read_logs, finish);
}

std::shared_ptr<void> Runtime::keep_loaded(LiveRun& live) {
  ++live.keepers;
  return {&live, [alive = std::weak_ptr(alive_), kept = live.shared_from_this()](LiveRun* /*live*/) {
            const auto runtime = alive.lock();
            if (!runtime) return;
            (*runtime)->loop_.post([self = *runtime, kept] {
              --kept->keepers;
              for (auto next = kept->activities.begin();
                   kept->keepers == 0 && next != kept->activities.end();)
                drop_idle_steps(*kept, next++->first);
              self->release_if_done(*kept);
            });
          }};
}

void Runtime::drive(LiveRun& live) {
  if (live.is_driven || live.run.held || live.run.definitions.back().dag->lacks_code ||
      !ownership_.takes_on(live))
    return;
  for (RunObserver* observer : observers_) observer->on_driven(live.run);
  start_driving(live);
}

void Runtime::start_driving(LiveRun& live) {
  live.is_driven = true;
  for (const Deadline& timer : live.run.timers) track(live, live.run.task(timer.task));
  advance(live);
}

LiveRun* Runtime::loaded(std::string_view id) const {
  const auto found = runs_.find(id);
  return found == runs_.end() ? nullptr : found->second.get();
}

const Task* Runtime::loaded_task(const TaskAddress& task) const {
  const LiveRun* live = loaded(task.first);
  return live != nullptr && task.second <= live->run.tasks.size() ? &live->run.task(task.second) : nullptr;
}

void Runtime::wake(const TaskAddress& address) {
  const Task* task = loaded_task(address);
  if (task == nullptr || !task->attempt || task->attempt->key_wait == KeyWait::kNone) return;
  change(*loaded(address.first), {},
         [&](Decision& decision) { wake_task(decision, decision.run.task(address.second)); });
}

void Runtime::change(LiveRun& live, const std::string& actor, const std::function<void(Decision&)>& decide) {
  Decision decision(live.run, loop_.now(), actor, loop_.steady_now());
  decide(decision);  // Also after a failure, when nothing of it gets out: the caller counts on it.
  if (has_failed() || !coordinator_->check_lease()) return;
  submit(live, decision);
  advance(live);
}

void Runtime::stop_tasks(LiveRun& live, std::vector<Task*> tasks, std::function<void()> then) {
  live.barriers.push_back({tasks, std::move(then)});
  change(live, {}, [&](Decision& decision) {
    for (Task* task : tasks) suspend_task(decision, *task, false);
  });
}

void Runtime::advance(LiveRun& live) {
  if (has_failed()) return;
  const bool is_blocked = wait_at_barriers(live);
  dispatcher_.block_run(live.run, is_blocked);
  if (!is_blocked) {
    Decision decision(live.run, loop_.now(), {}, loop_.steady_now());
    move_along(live, decision);
  }
  dispatch();
}

bool Runtime::wait_at_barriers(LiveRun& live) {
  const auto is_running = [](const Task* task) { return task->attempt != nullptr; };
  while (!live.barriers.empty() && std::ranges::none_of(live.barriers.front().tasks, is_running)) {
    const std::function<void()> then = std::move(live.barriers.front().then);
    live.barriers.erase(live.barriers.begin());
    then();
  }
  return !live.barriers.empty();
}

// Settles the run, and brings its place in the dispatcher and its deadline up to date.
void Runtime::move_along(LiveRun& live, Decision& decision) {
  if (!live.is_settling && !settle(decision, kTasksSettledPerTurn)) {
    live.is_settling = true;
    loop_.post([this, &live, kept = keep_loaded(live)] {
      live.is_settling = false;
      if (!has_failed() && coordinator_->check_lease()) advance(live);
    });
  }
  submit(live, decision);
  if (!live.run.takes_place()) {
    dispatcher_.remove_run(live.run.id);
  } else if (live.is_driven && !dispatcher_.has_run(live.run.id)) {
    dispatcher_.add_run(live.run, std::max(live.backfill_runs, live.run.origin.backfill_runs));
  }
  dispatcher_.note_waiting(live.run);
  const std::optional<Timestamp> deadline = live.is_driven ? deadline_of(live.run) : std::nullopt;
  if (std::exchange(live.deadline, deadline) == deadline) return;
  loop_.cancel(std::exchange(live.deadline_timer, 0));
  if (!deadline) return;
  const auto stop = [this, &live] { change(live, {}, time_out); };
  // A run that is found overdue must start nothing first.
  if (*deadline <= loop_.now()) {
    stop();
  } else {
    live.deadline_timer = loop_.after(*deadline - loop_.now(), stop);
  }
}

void Runtime::dispatch() {
  for (std::size_t started = 0; !draining_ && !has_failed() && !dispatch_posted_; ++started) {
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
    LiveRun& live = *loaded(choice->run->id);
    Task& task = *choice->task;
    if (!task.is_undo() && !live.run.origin.fork && !task.has_session() &&
        (task.steps || task.attempts == 0)) {
      load_steps(live, {&task}, [&](const Result<void>& read) { start(live, task, read); });
    } else {
      start_when_loaded(live, task);
    }
  }
}

void Runtime::load_for_start(LiveRun& live, Task& task, std::function<void(Result<void>)> done) {
  const std::optional<HistoryRequest> session = history_request_of(live.run, task);
  if (!live.run.origin.fork && !session)
    return load_steps(live, journals_for(live.run, task), std::move(done));
  if (live.run.origin.fork && !live.sources)
    live.sources = std::make_shared<ForkSources>(*live.run.origin.fork);
  struct Given {
    std::shared_ptr<Recording> recording;
    std::shared_ptr<const SessionHistory> history;
  };
  const auto read_given = [&store = store_, &reader = reader_, sources = live.sources, id = task.id,
                           session]() -> Result<Given> {
    Given given;
    if (sources) {
      PERDURE_ASSIGN(given.recording, sources->recording_of(reader, id));
    }
    if (session) {
      PERDURE_ASSIGN(given.history, read_session_history(store, reader, *session));
    }
    return given;
  };
  ++live.loads;
  ++live.activities[task.number].loads;
  side_->request(
      read_given, [this, kept = live.shared_from_this(), &task, done = std::move(done)](Result<Given> read) {
        if (has_failed()) return;
        if (read) {
          load_steps(*kept, {&task}, [&task, done, given = *std::move(read)](const Result<void>& loaded) {
            task.recording = given.recording;
            task.session_history = given.history;
            done(loaded);
            task.recording.reset();
            task.session_history.reset();
          });
        } else {
          done(read.error());
        }
        --kept->loads;
        --kept->activities[task.number].loads;
        drop_idle_steps(*kept, task.number);
        release_if_done(*kept);
      });
}

// Any change of the task's state meanwhile gives its slots back.
void Runtime::start_when_loaded(LiveRun& live, Task& task) {
  live.activities[task.number].is_starting = true;
  load_for_start(live, task, [this, &live, &task](const Result<void>& read) {
    if (!std::exchange(live.activities[task.number].is_starting, false)) return;
    if (draining_ || !live.barriers.empty()) {
      dispatcher_.update(live.run, task);
    } else {
      start(live, task, read);
    }
    dispatch();
  });
}

void Runtime::start(LiveRun& live, Task& task, const Result<void>& loaded) {
  Decision decision(live.run, loop_.now(), {}, loop_.steady_now());
  if (loaded) {
    start_task(decision, task);
  } else {
    decision.record(task, TaskEnded{.failure = permanent(loaded.error()), .usage = task.usage});
  }
  move_along(live, decision);
}

void Runtime::steer(const std::function<void(Dispatcher&)>& change) {
  change(dispatcher_);
  dispatch();
}

void Runtime::take_news_of_slots() {
  dispatch();
  for (const std::string& id : dispatcher_.take_admitted()) {
    if (LiveRun* live = loaded(id)) release_if_done(*live);
    for (RunObserver* observer : observers_) observer->on_admitted();
  }
}

void Runtime::count_pools(std::function<void(Result<ByName<Dispatcher::PoolUse>>)> done) {
  if (!slots_) return done(dispatcher_.pools());
  read_store([](const Store& store) { return store.membership()->slot_use(); },
             [this, done = std::move(done)](const auto& all) {
               if (!all) return done(all.error());
               ByName<Dispatcher::PoolUse> use = dispatcher_.pools();
               slots_->add_up(*all, use);
               done(std::move(use));
             });
}

void Runtime::drain(bool at_once) {
  draining_ = true;
  ownership_.stop_taking_runs();
  for (const auto& [id, live] : runs_) {
    change(*live, {}, [&](Decision& decision) {
      for (Task& task : decision.run.tasks) suspend_task(decision, task, at_once);
    });
    loop_.post([this, kept = live] { release_if_done(*kept); });
  }
  for (const auto& [id, dormant] : std::exchange(dormant_, {})) {
    dispatcher_.remove_run(id);
    for (RunObserver* observer : observers_) observer->on_dormant_released(id, dormant.dag);
  }
  tell_if_idle();
}

void Runtime::when_idle(std::function<void()> done) {
  idle_waiters_.push_back(std::move(done));
  tell_if_idle();
}

void Runtime::end_job() {
  if (--jobs_ > 0) return;
  release_passive_runs_soon();
  tell_if_idle();
}

// Without a daemon, a run stays for the sake of its children and its key. But once nothing else is going on
// here, it would stay for ever.
void Runtime::release_passive_runs_soon() {
  if (keeps_time() || runs_.empty() || std::exchange(will_release_passive_, true)) return;
  loop_.post([this] {
    will_release_passive_ = false;
    const auto is_stuck = [](const auto& each) {
      return is_passive(each.second->run) && !is_in_hand(*each.second);
    };
    if (jobs_ > 0 || !opening_.empty() || !std::ranges::all_of(runs_, is_stuck)) return;
    for (const auto& [id, live] : ByName<RunHandle>(runs_)) {
      live->is_driven = false;
      release_if_done(*live);
    }
  });
}

void Runtime::tell_if_idle() {
  if (!runs_.empty() || !dormant_.empty() || jobs_ > 0) return;
  for (const auto& done : std::exchange(idle_waiters_, {})) done();
}

void Runtime::release_if_done(LiveRun& live) {
  if (has_failed()) return;  // Its tasks can no longer be brought to rest.
  if (is_in_hand(live) || loaded(live.run.id) != &live) return;
  const bool has_work =
      live.is_driven && !draining_ && (keeps_time() ? live.run.takes_place() : live.run.is_in_progress());
  if (!has_work || is_passive(live.run)) release_passive_runs_soon();
  if (has_work && !(will_reopen_ && will_reopen_(live.run) && dispatcher_.has_admitted(live.run))) return;
  if (std::ranges::any_of(live.activities,
                          [&](const auto& each) { return live.run.task(each.first).attempt != nullptr; }))
    return;  // It is stopping, and waits for a key to be read.
  for (const auto& activity : std::exchange(live.activities, {})) loop_.cancel(activity.second.timer);
  loop_.cancel(std::exchange(live.deadline_timer, 0));
  live.deadline.reset();
  const RunHandle kept = runs_.extract(live.run.id).mapped();
  if (has_work) {
    make_dormant(live);
  } else {
    dispatcher_.remove_run(live.run.id);
    for (RunObserver* observer : observers_) observer->on_released(live.run);
  }
  ownership_.give_up(live);
  live.is_driven = false;
  live.backfill_runs = 0;
  recent_.keep(kept);
  tell_if_idle();
}

void Runtime::make_dormant(LiveRun& live) {
  dispatcher_.set_aside(live.run);
  dormant_.emplace(live.run.id, DormantRun{live.run.origin.dag, live.ownership, live.backfill_runs});
  for (RunObserver* observer : observers_) observer->on_dormant(live.run);
}

}  // namespace perdure
