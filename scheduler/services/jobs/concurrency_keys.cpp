#include "scheduler/services/jobs/concurrency_keys.hpp"

#include "scheduler/runtime/concurrency_rows.hpp"

namespace perdure {
namespace {

constexpr const char* kConcurrencyJob = "concurrency";

}  // namespace

ConcurrencyKeys::ConcurrencyKeys(Runtime& runtime, Jobs& jobs, Turns& turns)
    : runtime_(runtime), jobs_(jobs) {
  jobs_.handle(kConcurrencyJob, [this, &turns](const std::string& group, const JobDone& done) {
    turns.take("concurrency/" + group, [this, group, done](const std::function<void()>& end_turn) {
      grant_next(group, [done, end_turn](const JobResult& result) {
        end_turn();
        done(result);
      });
    });
  });
}

void ConcurrencyKeys::grant_next(const std::string& group, const JobDone& done) {
  runtime_.read_store([group](const Store& store) { return read_next_for_key(store, group); },
                      [this, group, done](const Result<std::optional<QueuedForKey>>& next) {
                        if (!next) return done({JobResult::Kind::kFailed, next.error().message});
                        if (!*next) return done({});
                        jobs_.execute(
                            {(*next)->run_id, {}, GrantKeyCommand()}, done,
                            [this, group, done, row = (*next)->row](const Result<CommandOutcome>& outcome) {
                              if (!outcome) runtime_.write(metadata_write(row, nullptr));
                              grant_next(group, done);
                            });
                      });
}

void ConcurrencyKeys::on_loaded(const Run& run) {
  if (!run.origin.concurrency_key.empty()) rows_[run.id] = concurrency_row_of(run);
}

// Only a daemon looks for the jobs that a dead process left.
void ConcurrencyKeys::on_driven(const Run& run) {
  if (!runtime_.keeps_time() && run.awaits_key()) jobs_.request(kConcurrencyJob, concurrency_group_of(run));
}

std::function<void()> ConcurrencyKeys::on_decided(const Run& run, std::span<const Record> /*records*/,
                                                  std::uint64_t /*sequence*/) {
  if (run.origin.concurrency_key.empty()) return {};
  const std::string row = concurrency_row_of(run);
  const std::string before = std::exchange(rows_[run.id], row);
  if (row == before) return {};
  if (!before.empty()) runtime_.write(metadata_write(before, nullptr));
  if (!row.empty()) runtime_.write(metadata_write(row, concurrency_limit_of(run)));
  if (!run.has_key) jobs_.request(kConcurrencyJob, concurrency_group_of(run));
  return {};
}

}  // namespace perdure
