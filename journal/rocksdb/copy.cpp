#include "journal/rocksdb/copy.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "engine/base/limits.hpp"
#include "journal/erasure.hpp"
#include "journal/rocksdb/rocksdb_store.hpp"

namespace perdure {
namespace {

class CopyBatch {
 public:
  explicit CopyBatch(Store& to) : to_(to) {}

  Result<void> add(Write write, std::size_t bytes = 0) {
    constexpr std::size_t kBytesAWrite = 300;
    writes_.push_back(std::move(write));
    bytes_ += bytes + kBytesAWrite;
    return bytes_ < kBytes ? Result<void>() : commit();
  }

  Result<void> commit() {
    PERDURE_ASSIGN(const auto outcomes, to_.commit(writes_));
    writes_.clear();
    bytes_ = 0;
    if (std::ranges::count(outcomes, WriteOutcome::kRefused) == 0) return {};
    return Error{errors::kConflict, "the store that is copied to already has some of these runs or settings"};
  }

 private:
  static constexpr std::size_t kBytes = 4 * Limits::kMiB;
  Store& to_;
  std::vector<Write> writes_;
  std::size_t bytes_ = 0;
};

// Record by record, so that a run of any size fits. It is marked as purged only by its last, as it once was.
Result<void> copy_run(const Store& from, Trail trail, CopyBatch& batch) {
  const RunSummary summary = trail.run.summary;
  PERDURE_TRY(verify_chain(summary.id, trail.records, trail.run.head));
  for (StoredRecord& record : trail.records) {
    const Envelope& envelope = record.envelope;
    const bool is_last = envelope.sequence == trail.run.head.sequence;
    Append append{summary.id, envelope.sequence - 1,
                  is_last ? trail.run.head : ChainHead{envelope.sequence, envelope.epoch, hash_of(envelope)}};
    if (is_last || envelope.sequence == 1) append.summary.emplace(summary).purged &= is_last;
    const std::size_t bytes = record.content ? record.content->bytes.size() : 0;
    append.records.push_back(std::move(record));
    PERDURE_TRY(batch.add(std::move(append), bytes));
  }
  if (has_ended(summary.state)) return {};
  if (summary.state == RunState::kWaiting) {
    PERDURE_ASSIGN(const auto placed, from.metadata(std::string(kPlacedPrefix) + summary.id));
    if (!placed) return {};
  }
  PERDURE_TRY(batch.add(SetLock{lock_of_run(summary.id), 0, SetLock::Change::kTake}));
  // Those that were running get their places under max_active_runs back first.
  const Timestamp age = summary.state == RunState::kQueued ? summary.created_at : Timestamp();
  return batch.add(SetLock{lock_of_run(summary.id), 0, SetLock::Change::kOffer, {"", age}});
}

Result<void> copy_metadata(const Store& from, CopyBatch& batch) {
  constexpr std::size_t kRowsAtOnce = 8;  // Some are whole files.
  for (std::string next;;) {
    PERDURE_ASSIGN(const auto page, from.metadata_from("", next, kRowsAtOnce));
    if (page.empty()) return {};
    for (const auto& [name, value] : page) {
      if (!name.starts_with(kCopyPrefix) && !name.starts_with(kPurgePrefix))
        PERDURE_TRY(batch.add(SetMetadata{name, std::nullopt, value}, value.size()));
    }
    next = page.rbegin()->first + '\0';
  }
}

}  // namespace

Result<Copied> copy_store(const Store& from, Store& to) {
  Copied copied;
  CopyBatch batch(to);
  for (RunFilter filter{.limit = Limits::kLargestPage};;) {
    PERDURE_ASSIGN(const std::vector<RunSummary> page, from.list(filter));
    if (page.empty()) break;
    for (const RunSummary& summary : page) {
      PERDURE_ASSIGN(std::optional<Trail> trail, from.read_trail(summary.id));
      if (!trail) return Error{errors::kStore, fmt::format("run {} is listed, but is not there", summary.id)};
      ++copied.runs;
      copied.records += trail->records.size();
      PERDURE_TRY(copy_run(from, *std::move(trail), batch));
    }
    filter.after.emplace(page.back().created_at, page.back().id);
  }
  PERDURE_TRY(copy_metadata(from, batch));
  PERDURE_TRY(batch.commit());
  PERDURE_TRY(to.reclaim());  // Each purged run has left an Erasure, with nothing to erase.
  PERDURE_ASSIGN(const auto had, from.count(std::nullopt));
  PERDURE_ASSIGN(const auto has, to.count(std::nullopt));
  if (had != has)
    return Error{errors::kStore,
                 "the store's lists do not agree with its counts; `perdure verify` checks it"};
  return copied;
}

Result<std::uint64_t> back_up_by_copying(const Store& snapshot, const std::string& directory, Timestamp now) {
  const std::string draft = fmt::format(
      "{}.draft-{:08x}", directory.substr(0, directory.find_last_not_of('/') + 1), std::random_device()());
  auto bytes = [&]() -> Result<std::uint64_t> {
    PERDURE_ASSIGN(const auto store, open_rocksdb_store(draft));
    PERDURE_TRY(copy_store(snapshot, *store));
    return store->back_up(directory, now);
  }();
  std::error_code ignored;
  std::filesystem::remove_all(draft, ignored);
  return bytes;
}

}  // namespace perdure
