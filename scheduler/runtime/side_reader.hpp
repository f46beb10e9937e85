#pragma once

#include <functional>
#include <memory>
#include <string>

#include "operators/side_work.hpp"
#include "scheduler/runtime/runtime.hpp"

namespace perdure {

// Reads runs from the store on threads of its own, so that showing a large one holds up neither the loop nor
// the runtime's loads.
class SideReader {
 public:
  // Runs on such a thread, and returns what to do next on the loop's.
  using Read = std::function<EventLoop::Job(RunReader&)>;

  SideReader(EventLoop& loop, const Store& store, std::size_t threads = 1)
      : reader_(store), threads_(make_side_threads(loop, threads)) {}

  // Reads with one key, such as a run's id, go one at a time, and so leave the other threads free.
  void submit(Read read, std::string key = {}) {
    threads_->submit(std::move(key), [this, read = std::move(read)] { return read(reader_); });
  }

 private:
  RunReader reader_;
  std::unique_ptr<SideWork> threads_;
};

// On those threads, or with none on the runtime's.
void read_now(Runtime& runtime, SideReader* threads, SideReader::Read read, std::string key);
// The same, once the store has caught up with the runs in memory.
void read_when_durable(Runtime& runtime, SideReader* threads, SideReader::Read read, std::string key = {});

}  // namespace perdure
