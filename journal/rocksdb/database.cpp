#include "journal/rocksdb/database.hpp"

#include <fmt/core.h>
#include <rocksdb/cache.h>
#include <rocksdb/env.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/listener.h>
#include <rocksdb/table.h>

#include <algorithm>

#include "engine/base/limits.hpp"
#include "engine/base/text.hpp"
#include "journal/rocksdb/backup.hpp"
#include "journal/rocksdb/log_check.hpp"
#include "journal/rocksdb/reclaim.hpp"

namespace perdure {
namespace {

// Compaction starts in the background at the first number of sorted runs, and closing abandons it below
// the second. So a short command seldom waits, and yet a store that only short commands open is compacted.
constexpr int kSortedRunsToCompact = 6;
constexpr std::size_t kSortedRunsToWait = 10;

// RocksDB would otherwise write 30 KB of diagnostics at every open. Its errors come back as statuses.
class SilentRocksLogger final : public rocksdb::Logger {
 public:
  SilentRocksLogger() : Logger(rocksdb::InfoLogLevel::HEADER_LEVEL) {}
  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

// After a full disk RocksDB would start a thread to resume by itself, and closing can wait for ever for one
// whose attempt has failed. A store that could not write is opened again instead.
class NoResuming final : public rocksdb::EventListener {
 public:
  void OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason /*reason*/, rocksdb::Status /*error*/,
                            bool* resume) override {
    *resume = false;
  }
};

rocksdb::Options tuned_options() {
  rocksdb::Options options;
  options.info_log = std::make_shared<SilentRocksLogger>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.max_file_opening_threads = 1;
  options.db_host_id = "";          // Or every table would name the machine.
  options.allow_fallocate = false;  // Or an empty store takes 74 MiB.

  // Stops at a torn write. prepare_write_ahead_log has made sure that nothing follows it.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kPointInTimeRecovery;
  options.max_bgerror_resume_count = 0;
  options.listeners.push_back(std::make_shared<NoResuming>());
  options.allow_concurrent_memtable_write = false;
  options.write_buffer_size = 8 * Limits::kMiB;
  options.max_write_buffer_number = 3;

  // Merges files of like size, so the small file that a command leaves never has a large one rewritten.
  options.compaction_style = rocksdb::kCompactionStyleUniversal;
  options.level0_file_num_compaction_trigger = kSortedRunsToCompact;
  options.compression = rocksdb::kLZ4Compression;

  rocksdb::BlockBasedTableOptions table;
  table.format_version = 5;  // A newer library must not write files that an older one cannot read.
  table.block_size = std::size_t{16} * 1024;
  table.block_cache = rocksdb::NewLRUCache(8 * Limits::kMiB, 2);
  // Without it, finding one run unpacks a block of every file, and a page of runs does not fit in the cache.
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

Error rocks_error(const std::string& directory, std::string_view action, const rocksdb::Status& status) {
  const bool damaged = status.IsCorruption() || status.IsInvalidArgument() || status.IsPathNotFound();
  return {errors::kStore,
          fmt::format("cannot {} the store in {}: {}; {}", action, directory, status.ToString(),
                      damaged ? "restore the data folder from a backup"
                              : "check the disk's free space, health and permissions, then start again")};
}

std::size_t sorted_runs(rocksdb::DB& db) {
  rocksdb::ColumnFamilyMetaData shape;
  db.GetColumnFamilyMetaData(&shape);
  std::size_t runs = 0;
  for (const rocksdb::LevelMetaData& level : shape.levels) {
    runs += level.level == 0 ? level.files.size() : std::min<std::size_t>(level.files.size(), 1);
  }
  return runs;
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
  return std::make_unique<Database>(std::move(folder), std::move(db));
}

Database::~Database() {
  // Failures here lose nothing: every commit is in the log, and the next open takes up the work.
  if (!write_failed_ && db_->Flush({}).ok() && sorted_runs(*db_) >= kSortedRunsToWait) {
    db_->PauseBackgroundWork().PermitUncheckedError();  // Waits for the compaction under way.
  }
  db_->Close().PermitUncheckedError();
}

Result<void> Database::write(rocksdb::WriteBatch& batch) {
  rocksdb::WriteOptions options;
  options.sync = true;
  const rocksdb::Status status = db_->Write(options, &batch);
  write_failed_ = write_failed_ || !status.ok();
  return check(status, "write to");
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
  for (forward ? row->SeekToFirst() : row->SeekToLast(); row->Valid(); forward ? row->Next() : row->Prev()) {
    const std::string_view key = row->key().ToStringView();
    if (!visit(key, row->value().ToStringView())) return malformed(key);
    if (--limit == 0) break;
  }
  return check(row->status(), "read");
}

// A merge that meets damage would end all commits, though they may never have needed that block.
Result<void> Database::reclaim() const {
  PERDURE_TRY(check(db_->VerifyChecksum(), "rewrite"));
  return check(reclaim_files(*db_), "rewrite");
}

Result<std::uint64_t> Database::back_up(const std::string& directory, Timestamp now) const {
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
