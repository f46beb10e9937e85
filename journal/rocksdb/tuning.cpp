#include "journal/rocksdb/tuning.hpp"

#include <rocksdb/cache.h>
#include <rocksdb/env.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/listener.h>
#include <rocksdb/sst_partitioner.h>
#include <rocksdb/table.h>

#include <atomic>
#include <thread>

#include "engine/base/limits.hpp"

namespace perdure {
namespace {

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

// A compaction that meets damage ends all commits. One that a purge asked for must only fail the purge, since
// the commits may never need that block. RocksDB reports its end and then its error, on one thread.
class CommitsOutliveFailedPurge final : public rocksdb::EventListener {
 public:
  void OnCompactionCompleted(rocksdb::DB* /*db*/, const rocksdb::CompactionJobInfo& job) override {
    if (job.compaction_reason == rocksdb::CompactionReason::kManualCompaction && job.status.IsCorruption())
      failed_on_ = std::this_thread::get_id();
  }

  void OnBackgroundError(rocksdb::BackgroundErrorReason /*reason*/, rocksdb::Status* error) override {
    std::thread::id own = std::this_thread::get_id();
    if (failed_on_.compare_exchange_strong(own, {})) *error = rocksdb::Status::OK();
  }

 private:
  std::atomic<std::thread::id> failed_on_;
};

rocksdb::BlockBasedTableOptions table_options() {
  rocksdb::BlockBasedTableOptions table;
  table.format_version = 5;  // A newer library must not write files that an older one cannot read.
  table.block_size = std::size_t{16} * 1024;
  table.block_cache = rocksdb::NewLRUCache(8 * Limits::kMiB, 2);
  // Without it, finding one run unpacks a block of every file, and a page of runs does not fit in the cache.
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  table.cache_index_and_filter_blocks = true;
  // A record of 30 MiB is a block that no cache holds, so other reads must not unpack it. With these two it
  // shares that block with next to nothing, and a scan that ends before the block does not open it.
  table.block_size_deviation = 99;
  table.index_type = rocksdb::BlockBasedTableOptions::kBinarySearchWithFirstKey;
  return table;
}

}  // namespace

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
  options.listeners.push_back(std::make_shared<CommitsOutliveFailedPurge>());
  options.allow_concurrent_memtable_write = false;
  options.write_buffer_size = 8 * Limits::kMiB;
  options.max_write_buffer_number = 3;

  // Every new run's id is looked up, and is not there.
  options.memtable_whole_key_filtering = true;
  options.memtable_prefix_bloom_size_ratio = 0.02;

  // Records come nearly in the order of their keys. In files of their own, apart from the heads and lists
  // that change all over, they move down the levels without being written again.
  options.sst_partitioner_factory = rocksdb::NewSstPartitionerFixedPrefixFactory(1);
  options.level0_file_num_compaction_trigger = 6;
  options.max_bytes_for_level_base = 16 * Limits::kMiB;
  // On by default from RocksDB 8.4. Small tables would then go to the last level, past merge_small_files().
  options.level_compaction_dynamic_level_bytes = false;
  // These two bound what the purge of a small run rewrites on each level.
  options.target_file_size_base = 8 * Limits::kMiB;
  options.max_compaction_bytes = 32 * Limits::kMiB;
  options.compression = rocksdb::kLZ4Compression;

  // A file is opened when it is first read.
  options.max_open_files = 256;
  options.table_cache_numshardbits = 2;
  options.skip_stats_update_on_db_open = true;
  options.skip_checking_sst_file_sizes_on_db_open = true;

  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table_options()));
  return options;
}

}  // namespace perdure
