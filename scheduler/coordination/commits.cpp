#include "scheduler/coordination/commits.hpp"

#include <utility>

namespace perdure {

std::function<void(Result<WriteOutcome>)> Commits::unless_failed(std::function<void(WriteOutcome)> then) {
  return [this, then = std::move(then)](const Result<WriteOutcome>& outcome) {
    if (!outcome) fail(outcome.error());
    if (!has_failed_) then(*outcome);
  };
}

std::function<void(WriteOutcome)> Commits::unless_refused(std::function<void()> then) {
  return [this, then = std::move(then)](WriteOutcome outcome) {
    if (outcome == WriteOutcome::kRefused) {
      fail({errors::kStore, "another process has written to the store"});
    } else {
      then();
    }
  };
}

void Commits::try_write(Write write, std::function<void(WriteOutcome)> then) {
  if (!has_failed_) committer_.submit(std::move(write), unless_failed(std::move(then)));
}

void Commits::write(Write write, std::function<void()> then) {
  try_write(std::move(write), unless_refused(std::move(then)));
}

void Commits::make_and_write(const std::function<Write()>& make, std::function<void()> then) {
  if (!has_failed_) committer_.make_and_submit(make, unless_failed(unless_refused(std::move(then))));
}

void Commits::when_durable(std::function<void()> done) {
  committer_.barrier([this, done = std::move(done)](const Result<void>& written) {
    if (!written) fail(written.error());
    if (!has_failed_) done();
  });
}

void Commits::fail(const Error& error) {
  if (!std::exchange(has_failed_, true)) on_failure_(error);
}

}  // namespace perdure
