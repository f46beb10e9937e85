#pragma once

#include <functional>
#include <utility>

#include "scheduler/runtime/runtime.hpp"
#include "scheduler/runtime/side_reader.hpp"

namespace perdure {

// Where purges and backups do their slow work, one piece at a time and apart from the reads that people wait
// for. The process stays for as long as any of them is unfinished.
class MaintenanceLane {
 public:
  explicit MaintenanceLane(Runtime& runtime) : runtime_(runtime) {}

  // Starts the work once the store has all that was decided so far. What it returns may submit more.
  void submit(SideReader::Read work);
  // Around other waits of a purge or a backup.
  void begin() { ++unfinished_; }
  void finish();
  bool is_idle() const { return unfinished_ == 0; }
  // Runs `done` when the work that is unfinished now, and all that follows from it, has ended.
  void when_finished(std::function<void()> done) { when_finished_ = std::move(done); }

  SideReader* thread = nullptr;  // Without one, the work is done on the loop.

 private:
  Runtime& runtime_;
  std::size_t unfinished_ = 0;
  std::function<void()> when_finished_;
};

}  // namespace perdure
