#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/state/decision.hpp"
#include "journal/committer.hpp"
#include "operators/environment.hpp"
#include "operators/side_work.hpp"
#include "scheduler/coordination/coordinator.hpp"
#include "scheduler/runtime/cluster_slots.hpp"
#include "scheduler/runtime/dispatcher.hpp"
#include "scheduler/runtime/live_run.hpp"
#include "scheduler/runtime/metadata.hpp"
#include "scheduler/runtime/ownership.hpp"
#include "scheduler/runtime/recent_runs.hpp"
#include "scheduler/runtime/run_loading.hpp"
#include "scheduler/runtime/run_observer.hpp"
#include "scheduler/runtime/run_reader.hpp"
#include "scheduler/runtime/stored_keys.hpp"

namespace perdure {

class WorkerEndpoint;

struct RuntimeOptions {
  Duration grace = std::chrono::seconds(20);
  // A write failed. The runtime has stopped for good, and its owner should exit.
  std::function<void(const Error&)> on_fatal;
  bool runs_dags = true;  // Not in a program that embeds the library.
  // The one that the operators have.
  std::shared_ptr<Environment> environment = std::make_shared<Environment>(Environment::Variables());
  std::function<std::unique_ptr<SideWork>(EventLoop&)> make_side_work = make_side_jobs;
};

// Joins the engine to the store and the outside world: it commits each decision's records, and only then
// performs its effects. Used on the loop's thread only. Everything it is given must outlive it.
class Runtime final : private KeyedRuns {
 public:
  Runtime(EventLoop& loop, const Store& store, Committer& committer, Operators& operators,
          RuntimeOptions options);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  // The locks that go with it go with the lease, and write nothing.
  ~Runtime() override { coordinator_.reset(); }

  using RunHandle = std::shared_ptr<LiveRun>;

  // The id must be free, and in a shared store reserved or unguessable. The run is driven.
  RunHandle create(std::string id, RunCreated origin, DefinitionAdopted definition, const std::string& actor);
  // Takes a stored run over, settling what a dead engine left under way. It starts nothing until drive().
  // Like all callbacks here, `done` may run at once. After errors::kNotFound it may create the run.
  void open(std::string_view id, std::function<void(Result<RunHandle>)> done);
  // The same for a daemon of a data folder as it starts. It reads the store, so the loop must not be running.
  Result<RunHandle> open_at_start(const std::string& id);
  // The steps are there while `done` runs.
  void load_steps(LiveRun& live, const std::vector<Task*>& tasks, std::function<void(Result<void>)> done);
  // While the result is kept, the run is not released and no task's steps are dropped.
  std::shared_ptr<void> keep_loaded(LiveRun& live);
  // Does nothing for a run that is held, or a program's run that has not been given its code. In a shared
  // store a run that this process has no room for is offered to the daemons.
  void drive(LiveRun& live);
  // The run, if this process has it loaded.
  LiveRun* loaded(std::string_view id) const;
  // From now on an idle run leaves memory if `will_reopen` promises to open it when it has work again. It is
  // then dormant: it keeps its owner and its place under all limits, and open() drives it again.
  void allow_dormancy(std::function<bool(const Run&)> will_reopen) { will_reopen_ = std::move(will_reopen); }
  // Whether that has been allowed, as it is in a daemon. Then a run that sleeps, or waits for a child run or
  // its key, is released like one that waits for a person, unless it keeps a place. Otherwise it stays
  // loaded.
  bool keeps_time() const { return will_reopen_ != nullptr; }
  bool is_dormant(std::string_view id) const { return dormant_.contains(id); }

  // Lets `decide` change the run on the actor's behalf, then moves the run along.
  void change(LiveRun& live, const std::string& actor, const std::function<void(Decision&)>& decide);
  // Stops those of the tasks that run, in good order, and calls `then` before the run does anything else.
  void stop_tasks(LiveRun& live, std::vector<Task*> tasks, std::function<void()> then);
  // Commits the append that purges a run, which must not be in use. From now on it cannot be opened.
  void purge(Append last);
  bool is_in_use(std::string_view id) const {
    return runs_.contains(id) || dormant_.contains(id) || opening_.contains(id) || purging_.contains(id);
  }

  // As in Commits.
  void write(Write write, std::function<void()> then = [] {}) {
    commits_.write(std::move(write), std::move(then));
  }
  void try_write(Write write, std::function<void(WriteOutcome)> then) {
    commits_.try_write(std::move(write), std::move(then));
  }
  void when_durable(std::function<void()> done) { commits_.when_durable(std::move(done)); }
  void fail(const Error& error) { commits_.fail(error); }
  bool has_failed() const { return commits_.has_failed(); }
  // Calls `work(store)` beside the loop, once the store has all that was decided so far, and then `done` with
  // its result. `key` is as for SideWork.
  template <class Work, class Done>
  void read_store(Work work, Done done, std::string key = {}) {
    when_durable([this, work = std::move(work), done = std::move(done), key = std::move(key)] {
      side_->request([&store = store_, work] { return work(store); },
                     [this, done](auto result) {
                       if (!has_failed()) done(std::move(result));
                     },
                     key);
    });
  }

  // Of all processes.
  void count_pools(std::function<void(Result<ByName<Dispatcher::PoolUse>>)> done);

  // Changes the dispatcher's limits, then starts what they allow.
  void steer(const std::function<void(Dispatcher&)>& change);
  const Dispatcher& dispatcher() const { return dispatcher_; }

  // Starts nothing more, and suspends what runs. With `at_once` calls get no grace period.
  void drain(bool at_once);
  bool draining() const { return draining_; }
  bool runs_dags() const { return options_.runs_dags; }
  // Runs `done` as soon as no run is loaded or dormant, and no job is under way that may open one.
  void when_idle(std::function<void()> done);
  void begin_job() { ++jobs_; }
  void end_job();

  void observe(RunObserver& observer) { observers_.push_back(&observer); }
  // Without one, the processes of tasks can take no steps of their own.
  void serve_workers_at(WorkerEndpoint& endpoint) { endpoint_ = &endpoint; }
  SideWork& side() const { return *side_; }
  RunReader& reader() { return reader_; }
  Coordinator& coordinator() const { return *coordinator_; }
  Ownership& ownership() { return ownership_; }
  StoredKeys& keys() { return keys_; }
  const Store& store() const { return store_; }
  EventLoop& loop() const { return loop_; }
  Operators& operators() { return operators_; }
  Environment& environment() const { return *options_.environment; }

 private:
  struct Opening {
    std::vector<std::function<void(Result<RunHandle>)>> waiters;
    LockPtr ownership;
  };

  const Task* loaded_task(const TaskAddress& task) const override;
  void wake(const TaskAddress& address) override;
  void take_failure(const Error& error);
  void take_news_of_slots();
  void advance(LiveRun& live);
  static bool wait_at_barriers(LiveRun& live);
  void move_along(LiveRun& live, Decision& decision);
  void dispatch();
  void start_when_loaded(LiveRun& live, Task& task);
  // Loads the task's steps, and any recording of a fork's source and history of a session.
  void load_for_start(LiveRun& live, Task& task, std::function<void(Result<void>)> done);
  void start(LiveRun& live, Task& task, const Result<void>& loaded);
  Result<RunHandle> take_over(Result<LoadedRun> loaded, LockPtr ownership);
  void finish_opening(const std::string& id, Result<LoadedRun> read);
  static void drop_idle_steps(LiveRun& live, TaskNumber number);
  void submit(LiveRun& live, Decision& decision);
  void track(LiveRun& live, Task& task);
  void on_committed(LiveRun& live, const std::vector<TaskNumber>& tasks, std::uint64_t sequence);
  void perform(LiveRun& live, Effect& effect);
  void listen_for_text(LiveRun& live, const Task& task, StepNumber step, ModelCall& call);
  void stop_call(LiveRun& live, const Effect& effect, bool at_once);
  void release_if_done(LiveRun& live);
  void start_driving(LiveRun& live);
  void make_dormant(LiveRun& live);
  void release_passive_runs_soon();
  void tell_if_idle();

  EventLoop& loop_;
  const Store& store_;
  Operators& operators_;
  RuntimeOptions options_;
  Commits commits_;
  RunReader reader_{store_};
  KeyReader key_reader_{store_};
  // What it does beside the loop uses only the members above.
  std::unique_ptr<SideWork> side_ = options_.make_side_work(loop_);
  std::unique_ptr<Coordinator> coordinator_ = make_coordinator(store_, loop_, commits_, *side_);
  StoredKeys keys_{*this, key_reader_, loop_, commits_, *side_, *coordinator_};
  ModelRequests requests_{loop_, store_, commits_, *side_, *coordinator_, operators_};
  Dispatcher dispatcher_;
  std::optional<ClusterSlots> slots_;
  Ownership ownership_{store_, commits_, *side_, *coordinator_, dispatcher_};
  ByName<RunHandle> runs_;
  ByName<DormantRun> dormant_;
  RecentRuns recent_{loop_, *side_};
  std::function<bool(const Run&)> will_reopen_;
  ByName<Opening> opening_;
  ByName<RunSummary> purging_;  // Until that is on disk.
  std::vector<RunObserver*> observers_{&keys_};
  WorkerEndpoint* endpoint_ = nullptr;
  std::vector<std::function<void()>> idle_waiters_;
  std::size_t jobs_ = 0;
  bool will_release_passive_ = false;
  bool draining_ = false;
  bool dispatch_posted_ = false;
  std::shared_ptr<Runtime*> alive_ = std::make_shared<Runtime*>(this);
};

}  // namespace perdure
