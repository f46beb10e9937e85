#include "journal/rocksdb/database.hpp"

#include <fmt/core.h>
#include <rocksdb/convenience.h>
#include <rocksdb/env.h>

#include "engine/base/text.hpp"
#include "journal/rocksdb/backup.hpp"
#include "journal/rocksdb/log_check.hpp"
#include "journal/rocksdb/small_files.hpp"
#include "journal/rocksdb/tuning.hpp"

namespace perdure {
namespace {

Error rocks_error(const std::string& directory, std::string_view action, const rocksdb::Status& status) {
  const bool damaged = status.IsCorruption() || status.IsInvalidArgument() || status.IsPathNotFound();
  return {errors::kStore,
          fmt::format("cannot {} the store in {}: {}; {}", action, directory, status.ToString(),
                      damaged ? "restore the data folder from a backup"
                              : "check the disk's free space, health and permissions, then start again")};
}

}  // namespace

Result<std::unique_ptr<Database>> Database::open(const std::string& directory, rocksdb::Env* env) {
  PERDURE_ASSIGN(auto folder, StoreFolder::claim(directory));
  rocksdb::Options options = tuned_options();
  if (env != nullptr) options.env = env;
  options.create_if_missing = folder->is_new();
  PERDURE_TRY(prepare_write_ahead_log(*options.env, directory));

  rocksdb::DB* opened = nullptr;
  const rocksdb::Status status = rocksdb::DB::Open(options, directory, &opened);
  std::unique_ptr<rocksdb::DB> db(opened);
  if (!status.ok()) return rocks_error(directory, "open", status);
  if (folder->is_new()) PERDURE_TRY(folder->mark_created());
  PERDURE_TRY(folder->note_database());
  return std::make_unique<Database>(std::move(folder), std::move(db));
}

Database::~Database() {
  // Failures here lose nothing: every commit is in the log, and the next open takes up the work.
  if (check_in_place() && health_ && db_->Flush({}).ok()) merge_small_files(*db_);
  db_->Close().PermitUncheckedError();
}

Result<void> Database::write(rocksdb::WriteBatch& batch) {
  const std::scoped_lock lock(writing_);
  if (health_) health_ = write_in_place(batch);
  return health_;
}

// An open log takes writes and syncs even when it has been deleted. The first check keeps a new log out of
// another store's folder.
Result<void> Database::write_in_place(rocksdb::WriteBatch& batch) {
  PERDURE_TRY(check_in_place());
  PERDURE_TRY(folder_->raise_format());
  rocksdb::WriteOptions options;
  options.sync = true;
  const rocksdb::Status status = db_->Write(options, &batch);
  PERDURE_TRY(check_in_place());
  return check(status, "write to");
}

// RocksDB finds its files by their paths, so it would add tables to a store that has taken this one's place,
// and delete those that it does not know.
Result<void> Database::check_in_place() const {
  Result<void> in_place = folder_->check_in_place();
  if (!in_place) {
    db_->DisableFileDeletions().PermitUncheckedError();
    rocksdb::CancelAllBackgroundWork(db_.get());
  }
  return in_place;
}

Result<std::optional<std::string>> Database::get(std::string_view key, View view) const {
  rocksdb::ReadOptions options;
  options.snapshot = view;
  std::string value;
  const rocksdb::Status status = db_->Get(options, key, &value);
  if (status.IsNotFound()) return std::nullopt;
  PERDURE_TRY(check(status, "read"));
  return value;
}

Result<HeadRow> Database::head(std::string_view run_id) const {
  const std::string key = head_key(run_id);
  PERDURE_ASSIGN(const auto row, get_row(key, decode_head_row));
  if (!row) return malformed(key);
  return *row;
}

Result<RunSummary> Database::summary(std::string_view run_id, View view) const {
  const std::string key = summary_key(run_id);
  const auto decode = [run_id](std::string_view value) { return decode_summary_row(run_id, value); };
  PERDURE_ASSIGN(auto row, get_row(key, decode, view));
  if (!row) return malformed(key);
  return *std::move(row);
}

Result<void> Database::scan(std::string_view from, std::string_view to,
                            const std::function<bool(std::string_view, std::string_view)>& visit,
                            Direction direction, std::size_t limit, View view) const {
  if (from >= to || limit == 0) return {};
  // With bounds, the iterator does not wade through deleted keys outside the range.
  const rocksdb::Slice lower(from);
  const rocksdb::Slice upper(to);
  rocksdb::ReadOptions options;
  options.snapshot = view;
  options.iterate_lower_bound = &lower;
  options.iterate_upper_bound = &upper;
  const std::unique_ptr<rocksdb::Iterator> row(db_->NewIterator(options));
  const bool forward = direction == Direction::kForward;
  row->SeekToFirst();
  // To seek backwards opens the block after the range, which may be a large record's.
  if (!forward && row->Valid()) row->SeekToLast();
  for (; row->Valid(); forward ? row->Next() : row->Prev()) {
    const std::string_view key = row->key().ToStringView();
    if (!visit(key, row->value().ToStringView())) return malformed(key);
    if (--limit == 0) break;
  }
  return check(row->status(), "read");
}

Result<void> Database::reclaim(std::vector<KeyRange> ranges) const {
  PERDURE_TRY(check_in_place());
  return check(reclaim_files(*db_, std::move(ranges)), "rewrite");
}

Result<std::uint64_t> Database::back_up(const std::string& directory, Timestamp now) const {
  PERDURE_TRY(check_in_place());
  // The backup's own checksums are of the bytes that it copies, so they would vouch for any damage.
  PERDURE_TRY(check(db_->VerifyChecksum(), "back up"));
  return write_backup(*db_, directory, now);
}

Error Database::malformed(std::string_view key) const {
  return rocks_error(folder_->path(), "read",
                     rocksdb::Status::Corruption("missing or malformed entry", percent_encode(key)));
}

Result<void> Database::check(const rocksdb::Status& status, std::string_view action) const {
  if (status.ok()) return {};
  return rocks_error(folder_->path(), action, status);
}

}  // namespace perdure
