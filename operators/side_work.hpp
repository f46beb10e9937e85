#pragma once

// The loop owns all run state, so whatever holds it up holds up every run. Reading a file or the store,
// waiting for the database and work that grows with a run are therefore done beside it, and come back to it
// as inputs.

#include <functional>
#include <memory>
#include <string>

#include "operators/event_loop.hpp"

namespace perdure {

class SideWork {
 public:
  // Runs beside the loop, and returns what the loop is to do next. It is destroyed on the loop, so it may
  // carry the loop's things along, but must not use or copy them.
  using Work = std::function<EventLoop::Job()>;

  virtual ~SideWork() = default;
  // Work with one key is done in the order given, one piece at a time. The empty key orders nothing.
  virtual void submit(std::string key, Work work) = 0;

  // Calls `work()` beside the loop, and then `done` with its result on the loop.
  template <class Function, class Done>
  void request(Function work, Done done, std::string key = {}) {
    submit(std::move(key), [work = std::move(work), done = std::move(done)]() mutable -> EventLoop::Job {
      return [result = std::make_shared<decltype(work())>(work()), then = std::move(done)]() mutable {
        then(std::move(*result));
      };
    });
  }
};

// Starts threads as they are needed. Its destructor waits for the work that has begun, and drops the rest.
std::unique_ptr<SideWork> make_side_threads(EventLoop& loop, std::size_t most_threads);
// Does the work in later jobs of the loop itself, for a loop that must be deterministic.
std::unique_ptr<SideWork> make_side_jobs(EventLoop& loop);

}  // namespace perdure
