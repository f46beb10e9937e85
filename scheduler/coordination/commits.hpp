#pragma once

#include <functional>

#include "journal/committer.hpp"

namespace perdure {

// The loop's way to the disk. Memory is ahead of it, so after one failed write nothing that was decided may
// get out: from then on no callback runs, and nothing more is written.
class Commits {
 public:
  Commits(Committer& committer, std::function<void(const Error&)> on_failure)
      : committer_(committer), on_failure_(std::move(on_failure)) {}

  // The writes of one job of the loop share a commit. This is for one that no other process can be in the way
  // of, so a refusal is a failure.
  void write(Write write, std::function<void()> then = [] {});
  // The same for one that takes long to make, as in Committer.
  void make_and_write(const std::function<Write()>& make, std::function<void()> then);
  // For one that may be refused.
  void try_write(Write write, std::function<void(WriteOutcome)> then);
  // Runs `done` once all that was decided so far is on disk.
  void when_durable(std::function<void()> done);

  // Also for an error after which the process cannot know what it owns.
  void fail(const Error& error);
  bool has_failed() const { return has_failed_; }

 private:
  std::function<void(Result<WriteOutcome>)> unless_failed(std::function<void(WriteOutcome)> then);
  std::function<void(WriteOutcome)> unless_refused(std::function<void()> then);

  Committer& committer_;
  std::function<void(const Error&)> on_failure_;
  bool has_failed_ = false;
};

}  // namespace perdure
