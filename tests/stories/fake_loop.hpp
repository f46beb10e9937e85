#pragma once

#include <deque>
#include <map>
#include <utility>
#include <vector>

#include "journal/committer.hpp"
#include "operators/event_loop.hpp"

namespace perdure {

// An event loop whose clock moves only when told to.
class FakeLoop final : public EventLoop {
 public:
  explicit FakeLoop(Timestamp start) : start_(start), now_(start) {}

  Timestamp now() const override { return now_ + wall_error_; }
  SteadyTime steady_now() const override { return SteadyTime(now_ - start_); }
  void post(Job job) override { jobs_.push_back(std::move(job)); }
  TimerId at(Timestamp due, Job job) override {
    timers_.emplace(std::pair(due - wall_error_, ++last_timer_), Timer{std::move(job), true});
    return last_timer_;
  }
  TimerId after(Duration wait, Job job) override {
    timers_.emplace(std::pair(now_ + wait, ++last_timer_), Timer{std::move(job), false});
    return last_timer_;
  }
  void cancel(TimerId timer) override {
    if (timer != 0) std::erase_if(timers_, [&](const auto& entry) { return entry.first.second == timer; });
  }

  // Runs all jobs, and all timers that fall due within this time.
  void run_for(Duration time) {
    const Timestamp end = now_ + time;
    while (!halted && (!jobs_.empty() || (!timers_.empty() && timers_.begin()->first.first <= end))) {
      Job job;
      if (jobs_.empty()) {
        now_ = std::max(now_, timers_.begin()->first.first);
        job = std::move(timers_.extract(timers_.begin()).mapped().job);
      } else {
        job = std::move(jobs_.front());
        jobs_.pop_front();
      }
      job();
    }
    now_ = end;
  }

  // When run_for() would next do anything.
  Timestamp next_due() const {
    return !jobs_.empty() ? now_ : timers_.empty() ? Timestamp::max() : timers_.begin()->first.first;
  }
  // As for a process that was stopped until then.
  void skip_to(Timestamp time) { now_ = time; }

  // Sets the wall clock forward or back, though no time passes.
  void step_wall_clock(Duration step) {
    wall_error_ += step;
    for (auto& [key, timer] : std::exchange(timers_, {}))
      timers_.emplace(std::pair(timer.follows_wall_clock ? key.first - step : key.first, key.second),
                      std::move(timer));
  }

  bool halted = false;  // The process is dead.

 private:
  struct Timer {
    Job job;
    bool follows_wall_clock = false;
  };

  Timestamp start_;
  Timestamp now_;  // The true time.
  Duration wall_error_{};
  std::deque<Job> jobs_;
  std::map<std::pair<Timestamp, TimerId>, Timer> timers_;
  TimerId last_timer_ = 0;
};

// How the process is to die at a commit.
enum class Death : std::uint8_t { kBeforeWrite, kAfterWrite, kWriteFails };

// Commits, in a later job of the loop, all that was submitted until then.
class FakeCommitter final : public Committer {
 public:
  FakeCommitter(FakeLoop& loop, Store& store) : loop_(loop), store_(store) {}

  void submit(Write write, std::function<void(Result<WriteOutcome>)> done) override {
    writes_.push_back(std::move(write));
    wait([done = std::move(done), index = writes_.size() - 1](const Outcomes& outcomes) {
      done(outcomes ? Result<WriteOutcome>((*outcomes)[index]) : outcomes.error());
    });
  }
  void barrier(std::function<void(Result<void>)> done) override {
    wait([done = std::move(done)](const Outcomes& outcomes) {
      done(outcomes ? Result<void>() : outcomes.error());
    });
  }

  int syncs = 0;
  int fatal_sync = 0;  // Counted from 1; 0 for none.
  Death death = Death::kBeforeWrite;

 private:
  using Outcomes = Result<std::vector<WriteOutcome>>;

  void wait(std::function<void(const Outcomes&)> done) {
    if (waiting_.empty()) loop_.post([this] { flush(); });
    waiting_.push_back(std::move(done));
  }

  void flush() {
    const std::vector<Write> writes = std::exchange(writes_, {});
    if (!writes.empty()) ++syncs;
    const bool dies = fatal_sync > 0 && syncs >= fatal_sync;
    const Outcomes outcomes = !dies || death == Death::kAfterWrite ? store_.commit(writes)
                                                                   : Error{errors::kStore, "the disk failed"};
    loop_.halted = dies && death != Death::kWriteFails;
    if (loop_.halted) return;
    for (const auto& done : std::exchange(waiting_, {})) done(outcomes);
  }

  FakeLoop& loop_;
  Store& store_;
  std::vector<Write> writes_;
  std::vector<std::function<void(const Outcomes&)>> waiting_;
};

}  // namespace perdure
