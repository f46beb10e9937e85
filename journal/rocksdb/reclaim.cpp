#include "journal/rocksdb/reclaim.hpp"

#include <fmt/core.h>
#include <rocksdb/env.h>
#include <rocksdb/utilities/debug.h>

#include <algorithm>
#include <chrono>
#include <set>
#include <thread>

#include "engine/base/limits.hpp"

namespace perdure {
namespace {

// RocksDB tells nobody when a reader lets go.
template <class Condition>
rocksdb::Status wait_for_readers(const Condition& have_let_go) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(2);
  while (!have_let_go()) {
    if (std::chrono::steady_clock::now() > deadline)
      return rocksdb::Status::TimedOut("its old files are still in use");
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return rocksdb::Status::OK();
}

bool has_snapshot_before(rocksdb::DB& db, rocksdb::SequenceNumber sequence) {
  std::uint64_t oldest = 0;
  db.GetIntProperty(rocksdb::DB::Properties::kOldestSnapshotSequence, &oldest);
  return oldest != 0 && oldest < sequence;
}

std::set<std::string> live_tables_of(rocksdb::DB& db) {
  std::vector<rocksdb::LiveFileMetaData> tables;
  db.GetLiveFilesMetaData(&tables);
  std::set<std::string> names;
  for (const rocksdb::LiveFileMetaData& table : tables) names.insert(table.relative_filename);
  return names;
}

rocksdb::Status check_room_now(rocksdb::DB& db) {
  std::uint64_t needed = 0;
  std::uint64_t free = 0;
  db.GetIntProperty(rocksdb::DB::Properties::kLiveSstFilesSize, &needed);
  // Compactions go a few tables at a time. Those of format 1's larger tables can take up to 800 MiB.
  needed = std::min<std::uint64_t>(needed, 1024 * Limits::kMiB);
  if (!db.GetEnv()->GetFreeSpace(db.GetName(), &free).ok() || free >= needed) return rocksdb::Status::OK();
  return rocksdb::Status::NoSpace(fmt::format("it needs {} bytes, and {} are free", needed, free));
}

// Running out of room half-way would end all commits.
rocksdb::Status check_room_for_copy(rocksdb::DB& db) {
  if (check_room_now(db).ok()) return rocksdb::Status::OK();
  // A compaction holds its old and its new tables until it has ended, and pausing waits for that.
  if (rocksdb::Status paused = db.PauseBackgroundWork(); !paused.ok()) return paused;
  const rocksdb::Status room = check_room_now(db);
  const rocksdb::Status continued = db.ContinueBackgroundWork();
  return continued.ok() ? room : continued;
}

// Whether the files hold an older value of some key, beneath one that was written no later than `newest`.
rocksdb::Status find_replaced_value(rocksdb::DB& db, const KeyRange& range, rocksdb::SequenceNumber newest,
                                    bool& found) {
  constexpr std::size_t kVersionsAtOnce = 64;  // Each comes with its value.
  found = false;
  std::vector<rocksdb::KeyVersion> versions;
  for (std::string from = range.from;; from = versions.back().user_key) {
    const rocksdb::Status status = rocksdb::GetAllKeyVersions(
        &db, rocksdb::Slice(from), rocksdb::Slice(range.to), kVersionsAtOnce, &versions);
    if (!status.ok()) return status;
    const bool is_last_page = versions.size() < kVersionsAtOnce;
    const auto replaces = [&](const rocksdb::KeyVersion& newer, const rocksdb::KeyVersion& older) {
      return newer.user_key == older.user_key && newer.sequence <= newest;
    };
    // A page of one key's versions may be followed by older ones.
    found = std::ranges::adjacent_find(versions, replaces) != versions.end() ||
            (!is_last_page && versions.back().user_key == from);
    if (found) return status;
    if (is_last_page) break;
  }
  // That listing stops silently at a block that it cannot read.
  const rocksdb::Slice end(range.to);
  rocksdb::ReadOptions options;
  options.iterate_upper_bound = &end;
  const std::unique_ptr<rocksdb::Iterator> row(db.NewIterator(options));
  for (row->Seek(range.from); row->Valid();) row->Next();
  return row->status();
}

rocksdb::Status keep_stale_ranges(rocksdb::DB& db, std::vector<KeyRange>& ranges,
                                  rocksdb::SequenceNumber newest) {
  rocksdb::Status status;
  std::erase_if(ranges, [&](const KeyRange& range) {
    bool is_stale = true;
    if (status.ok()) status = find_replaced_value(db, range, newest, is_stale);
    return !is_stale;
  });
  return status;
}

// Ranges that are less than a table apart go together, or the table would be rewritten for each of them.
rocksdb::Status compact_ranges(rocksdb::DB& db, const std::vector<KeyRange>& sorted) {
  const std::uint64_t table_bytes = db.GetOptions().target_file_size_base;
  const auto are_near = [&](const std::string& end, const std::string& next) {
    const rocksdb::Range gap(end, next);
    std::uint64_t bytes = 0;
    return next <= end || (db.GetApproximateSizes(&gap, 1, &bytes).ok() && bytes < table_bytes);
  };
  rocksdb::CompactRangeOptions options;
  // A table of the last level has both values of a key if a snapshot stood between them when it was written.
  options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForceOptimized;
  rocksdb::Status status = check_room_for_copy(db);
  for (auto next = sorted.begin(); status.ok() && next != sorted.end();) {
    KeyRange joined = *next;
    while (++next != sorted.end() && are_near(joined.to, next->from))
      joined.to = std::max(joined.to, next->to);
    const rocksdb::Slice from(joined.from);
    const rocksdb::Slice to(joined.to);
    status = db.CompactRange(options, &from, &to);
  }
  return status;
}

// One round can miss a table that RocksDB's own compaction moves further down meanwhile. There are few
// levels, so few rounds are enough.
rocksdb::Status drop_replaced_values(rocksdb::DB& db, std::vector<KeyRange> ranges,
                                     rocksdb::SequenceNumber start) {
  std::ranges::sort(ranges, {}, &KeyRange::from);
  rocksdb::Status status = keep_stale_ranges(db, ranges, UINT64_MAX);
  for (int round = 0; status.ok() && !ranges.empty(); ++round) {
    if (round > db.NumberLevels()) return rocksdb::Status::TryAgain("its tables keep changing");
    status = compact_ranges(db, ranges);
    if (status.ok()) status = keep_stale_ranges(db, ranges, start);
  }
  return status;
}

// A recovery can leave a log behind that only a scan of the folder finds, and RocksDB scans when deletions
// are allowed again. Before version 9 that would by default also overrule a backup which has forbidden them.
rocksdb::Status scan_for_obsolete_files(auto& db) {
  if (rocksdb::Status forbidden = db.DisableFileDeletions(); !forbidden.ok()) return forbidden;
  if constexpr (requires { db.EnableFileDeletions(false); }) {
    return db.EnableFileDeletions(false);
  } else {
    return db.EnableFileDeletions();
  }
}

// RocksDB deletes a log some time after its flush, and a table once the last iterator over it has gone.
rocksdb::Status wait_for_deletions(rocksdb::DB& db, const std::string& first_live_log) {
  rocksdb::Env& env = *db.GetEnv();
  std::vector<std::string> names;
  if (rocksdb::Status listed = env.GetChildren(db.GetName(), &names); !listed.ok()) return listed;
  std::erase_if(names, [&](const std::string& name) {
    const bool is_older = std::pair(name.size(), name) < std::pair(first_live_log.size(), first_live_log);
    return !name.ends_with(".sst") && !(name.ends_with(".log") && is_older);
  });
  return wait_for_readers([&] {
    // A table that is being written becomes live.
    const std::set<std::string> live = live_tables_of(db);
    std::erase_if(names, [&](const std::string& name) {
      return live.contains(name) || env.FileExists(db.GetName() + "/" + name).IsNotFound();
    });
    return names.empty();
  });
}

}  // namespace

rocksdb::Status reclaim_files(rocksdb::DB& db, std::vector<KeyRange> ranges) {
  // A compaction keeps whatever a snapshot can still see.
  const rocksdb::SequenceNumber start = db.GetLatestSequenceNumber();
  rocksdb::Status status = wait_for_readers([&] { return !has_snapshot_before(db, start); });
  if (status.ok()) status = db.Flush({});
  std::uint64_t live_log = 0;
  db.GetIntProperty(rocksdb::DB::Properties::kMinLogNumberToKeep, &live_log);
  if (status.ok()) status = drop_replaced_values(db, std::move(ranges), start);
  if (status.ok()) status = scan_for_obsolete_files(db);
  if (status.ok()) status = wait_for_deletions(db, fmt::format("{:06}.log", live_log));

  // Or a power loss could bring them back.
  std::unique_ptr<rocksdb::Directory> folder;
  if (status.ok()) status = db.GetEnv()->NewDirectory(db.GetName(), &folder);
  return status.ok() ? folder->Fsync() : status;
}

}  // namespace perdure
