#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/run/decision.hpp"
#include "journal/committer.hpp"
#include "scheduler/runtime/cells.hpp"
#include "scheduler/runtime/dispatcher.hpp"
#include "scheduler/runtime/live_run.hpp"
#include "scheduler/runtime/run_observer.hpp"
#include "scheduler/runtime/run_reader.hpp"
#include "scheduler/runtime/stored_keys.hpp"

namespace perdure {

class ProcessDesk;

struct RuntimeOptions {
  Duration grace = std::chrono::seconds(20);
  // A write failed. The runtime has stopped for good, and its owner should exit.
  std::function<void(const Error&)> on_fatal;
  bool runs_dags = true;  // Not in a program that embeds the library.
};

// Joins the engine to the store and the outside world: it commits each decision's records, and only then
// performs its effects. Used on the loop's thread only. Everything it is given must outlive it.
class Runtime {
 public:
  Runtime(EventLoop& loop, const Store& store, Committer& committer, Operators& operators,
          RuntimeOptions options);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime() = default;

  using RunHandle = std::shared_ptr<LiveRun>;

  // The id must be free. The run starts at once.
  RunHandle create(std::string id, RunCreated origin, std::shared_ptr<const Dag> dag, JsonObject params,
                   const std::string& actor);
  // Takes a stored run over, settling what a dead engine left under way. It starts nothing until carry_on().
  Result<RunHandle> open(std::string_view id);
  // Does nothing for a run that is held, or a program's run that has not been given its code.
  void carry_on(LiveRun& live);
  // The run, if this process has it loaded.
  LiveRun* loaded(std::string_view id) const;

  // Lets `decide` change the run on the actor's behalf, then moves the run along.
  void change(LiveRun& live, const std::string& actor, const std::function<void(Decision&)>& decide);
  // Stops those of the tasks that run, in good order, and calls `then` before the run does anything else.
  void stop_tasks(LiveRun& live, std::vector<Task*> tasks, std::function<void()> then);
  // Commits something that belongs to no run. A refusal is fatal, since this process alone holds the store.
  void write(Write write);
  // Commits the append that purges a run, which must not be in use. From now on it cannot be opened.
  void purge(Append last);
  bool is_in_use(std::string_view id) const { return runs_.contains(id) || purging_.contains(id); }
  // Runs `done` once all that was decided so far is on disk, and never if that fails.
  void when_durable(std::function<void()> done);
  // Stops for good, as after a failed write. For what should have been committed with a decision, and is not.
  void fail(const Error& error);

  // Changes the dispatcher's limits, then starts what they allow.
  void steer(const std::function<void(Dispatcher&)>& change);
  const Dispatcher& dispatcher() const { return dispatcher_; }

  // Starts nothing more, and suspends what runs. With `at_once` calls get no grace period.
  void drain(bool at_once);
  bool draining() const { return draining_; }
  bool runs_dags() const { return options_.runs_dags; }
  // Runs `done` as soon as no run is loaded.
  void when_idle(std::function<void()> done);

  void observe(RunObserver& observer) { observers_.push_back(&observer); }
  // Without one, the processes of tasks can take no steps of their own.
  void host_processes_at(ProcessDesk& desk) { desk_ = &desk; }
  RunReader& reader() { return reader_; }
  Cells& cells() { return cells_; }
  StoredKeys& keys() { return keys_; }
  const Store& store() const { return store_; }
  EventLoop& loop() { return loop_; }
  Operators& operators() { return operators_; }

 private:
  void advance(LiveRun& live);
  static bool wait_for_holds(LiveRun& live);
  void move_along(LiveRun& live, Decision& decision);
  void dispatch();
  void commit(Write write, std::function<void()> then);
  void submit(LiveRun& live, Decision& decision);
  void track(LiveRun& live, Task& task);
  void on_committed(LiveRun& live, const std::vector<TaskNumber>& tasks, std::uint64_t sequence);
  void perform(LiveRun& live, Effect& effect);
  void stop_call(LiveRun& live, const Effect& effect, bool at_once);
  void release_if_done(LiveRun& live);

  EventLoop& loop_;
  const Store& store_;
  Committer& committer_;
  Operators& operators_;
  RuntimeOptions options_;
  RunReader reader_;
  Cells cells_;
  StoredKeys keys_{*this};
  Dispatcher dispatcher_;
  ByName<RunHandle> runs_;
  ByName<RunSummary> purging_;  // Until that is on disk.
  std::vector<RunObserver*> observers_{&keys_};
  ProcessDesk* desk_ = nullptr;
  std::vector<std::function<void()>> idle_waiters_;
  bool draining_ = false;
  bool failed_ = false;
  bool dispatch_posted_ = false;
};

}  // namespace perdure
