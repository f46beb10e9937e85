#pragma once

// Some of what a run decides must be followed up outside it: a child is to be started, a queue of signals
// looked at, a key handed on. That takes reads and other runs, so it cannot be part of the run's commit, and
// must not be lost to a crash after it. So the commit stores a *job*, and the process does the job afterwards
// and then removes it. A daemon does the jobs that it finds when it starts, and when another process has
// gone.
//
// A job names only what to look at, and finds out from the store what is left to do. It may therefore be done
// twice, late, or by two processes.

#include <deque>
#include <functional>
#include <set>
#include <string>

#include "scheduler/commands/executor.hpp"

namespace perdure {

struct JobResult {
  enum class Kind : std::uint8_t {
    kDone,
    kElsewhere,  // Another process has the run that `about` names. It is asked to do the job.
    kNoRoom,     // Too many runs of the DAG that `about` names are unfinished.
    kFailed,     // `about` says why. It is tried again later.
  };
  Kind kind = Kind::kDone;
  std::string about;
};
using JobDone = std::function<void(const JobResult&)>;

// The metadata key that the store has for as long as the job is not done.
std::string job_row(std::string_view kind, std::string_view subject);

class Jobs final : public RunObserver {
 public:
  using Handler = std::function<void(const std::string& subject, const JobDone& done)>;

  Jobs(Runtime& runtime, Executor& executor);

  // `kind` is one word, and is stored.
  void handle(const std::string& kind, Handler handler) { handlers_[kind] = std::move(handler); }
  // Stores the job with whatever else the present job of the loop decides.
  void request(std::string_view kind, std::string_view subject);
  // For a daemon.
  void take_left_over(std::function<void(const Error&)> on_error);

  // Whether this process does its jobs. Beside a daemon, a command leaves them to that, which has the DAGs
  // and knows the secrets.
  bool are_done_here() const;
  // For a handler. If the command could not reach its run, this calls `give_up` in place of `then`.
  void execute(RunCommand command, const JobDone& give_up, CommandDone then);

  void on_released(const Run& run) override { unpark(run.origin.dag); }

 private:
  // A job's row has the token of the last request to commit, and word of requests comes in any order. A job
  // removes the row only if it knew of that token when it began.
  using Tokens = std::set<std::string>;

  struct Job {
    Tokens tokens;
    bool is_active = false;  // It is queued or running.
    unsigned tries = 0;
  };

  void add(const std::string& name, std::string token);
  void enqueue(const std::string& name);
  void start_some();
  void finish(const std::string& name, const Tokens& tokens, const JobResult& result);
  void try_later(const std::string& name, Job& job, Duration longest);
  void park(const std::string& name, const std::string& dag);
  void unpark(const std::string& dag);
  void unpark_some();
  void read_left_over(const std::string& from);

  Runtime& runtime_;
  Executor& executor_;
  ByName<Handler> handlers_;
  ByName<Job> jobs_;
  std::deque<std::string> queue_;
  ByName<std::deque<std::string>> parked_;  // By DAG.
  ScopedTimer next_unparking_;
  std::size_t running_ = 0;
  bool will_start_ = false;
  std::uint64_t requests_ = 0;
  std::function<void(const Error&)> on_error_;
};

}  // namespace perdure
