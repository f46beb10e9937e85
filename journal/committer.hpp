#pragma once

#include <functional>
#include <utility>

#include "journal/store.hpp"

namespace perdure {

// Commits writes without blocking the event loop. Used on the loop's thread only. Callbacks run on that
// thread, in the order of submission, and never from inside a method of this interface.
class Committer {
 public:
  virtual ~Committer() = default;

  // Writes submitted in one job of the loop share one sync.
  virtual void submit(Write write, std::function<void(Result<WriteOutcome>)> done) = 0;
  // The same for a write that takes long to make, such as one with a large record. `make` may run on another
  // thread, after those submitted before it.
  virtual void make_and_submit(const std::function<Write()>& make,
                               std::function<void(Result<WriteOutcome>)> done) {
    submit(make(), std::move(done));
  }
  // Runs `done` once everything submitted before is on disk, or has failed. It costs no sync.
  virtual void barrier(std::function<void(Result<void>)> done) = 0;
};

}  // namespace perdure
