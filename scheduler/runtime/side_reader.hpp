#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include "operators/event_loop.hpp"
#include "scheduler/runtime/runtime.hpp"

namespace perdure {

// Rebuilds runs from the store on a thread of its own, so that showing a large one holds nothing else up.
class SideReader {
 public:
  // Runs on that thread, and returns what to do next on the loop's.
  using Read = std::function<EventLoop::Job(RunReader&)>;

  SideReader(EventLoop& loop, const Store& store) : loop_(loop), reader_(store) {}

  void submit(Read read);

 private:
  void work(const std::stop_token& stop);

  EventLoop& loop_;
  RunReader reader_;
  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::deque<Read> reads_;
  std::jthread thread_;  // Last, so that it ends first. Started by the first read.
};

// Reads once the store has caught up with the runs in memory: on that thread, or with none on the loop.
void read_when_durable(Runtime& runtime, SideReader* thread, SideReader::Read read);

}  // namespace perdure
