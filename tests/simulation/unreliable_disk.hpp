#pragma once

#include <deque>

#include "tests/simulation/stage.hpp"
#include "tests/stories/fake_loop.hpp"

namespace perdure {

// A store, and what a crash does to it.
class SimulatedDisk {
 public:
  explicit SimulatedDisk(Stage& stage);

  Store& store() { return *store_; }
  Result<std::vector<WriteOutcome>> commit(std::vector<Write> writes);
  // Nothing may be using the store.
  void lose_power();

  std::function<void(const std::vector<Write>&)> on_commit;

 private:
  Stage& stage_;
  std::unique_ptr<Store> store_;
  std::vector<std::vector<Write>> commits_;  // Kept only by a store that skips its syncs.
};

// Writes one batch at a time, as the journal thread does. A batch takes a while, during which the engine
// decides on, and any batch can be the process's last.
class UnreliableCommitter final : public Committer {
 public:
  UnreliableCommitter(FakeLoop& loop, SimulatedDisk& disk, Stage& stage)
      : loop_(loop), disk_(disk), stage_(stage) {}

  void submit(Write write, std::function<void(Result<WriteOutcome>)> done) override;
  void barrier(std::function<void(Result<void>)> done) override;

 private:
  using Outcomes = Result<std::vector<WriteOutcome>>;
  struct Batch {
    std::vector<Write> writes;
    std::vector<std::function<void(const Outcomes&)>> waiters;
    Moment taken_at = 0;
  };

  void wait(std::function<void(const Outcomes&)> done);
  void take_batch();
  void write_batch();
  void report(const Outcomes& outcomes);

  FakeLoop& loop_;
  SimulatedDisk& disk_;
  Stage& stage_;
  Batch gathering_;
  Batch writing_;
  bool is_busy_ = false;
};

}  // namespace perdure
