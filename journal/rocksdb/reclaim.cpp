#include "journal/rocksdb/reclaim.hpp"

#include <fmt/core.h>
#include <rocksdb/env.h>

#include <algorithm>
#include <chrono>
#include <set>
#include <thread>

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

// At least 1, where a compaction of level 0 ends.
int deepest_level_of(rocksdb::DB& db) {
  std::vector<rocksdb::LiveFileMetaData> tables;
  db.GetLiveFilesMetaData(&tables);
  int deepest = 1;
  for (const rocksdb::LiveFileMetaData& table : tables) deepest = std::max(deepest, table.level);
  return deepest;
}

// Adds the files that were there before to `old_files`.
rocksdb::Status rewrite_tables(rocksdb::DB& db, std::vector<std::string>& old_files) {
  std::vector<std::string> present;
  rocksdb::Status status = check_room_for_copy(db);
  if (status.ok()) status = db.GetEnv()->GetChildren(db.GetName(), &present);
  old_files.insert(old_files.end(), present.begin(), present.end());
  rocksdb::CompactRangeOptions everything;
  everything.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForce;
  return status.ok() ? db.CompactRange(everything, nullptr, nullptr) : status;
}

}  // namespace

rocksdb::Status reclaim_files(rocksdb::DB& db) {
  // A compaction keeps whatever a snapshot can still see.
  const rocksdb::SequenceNumber start = db.GetLatestSequenceNumber();
  rocksdb::Status status = wait_for_readers([&] { return !has_snapshot_before(db, start); });
  if (status.ok()) status = db.Flush({});
  rocksdb::Env& env = *db.GetEnv();
  std::vector<std::string> old_files;
  // A compaction of everything stops at the level that was deepest when it began, and meanwhile RocksDB's own
  // may move a table below that. There are few levels, so this ends.
  for (int rewritten = -1; status.ok() && rewritten < deepest_level_of(db);) {
    rewritten = deepest_level_of(db);
    status = rewrite_tables(db, old_files);
  }
  if (!status.ok()) return status;

  // An iterator keeps the tables that it began with.
  const std::set<std::string> live = live_tables_of(db);
  std::erase_if(old_files,
                [&](const std::string& name) { return !name.ends_with(".sst") || live.contains(name); });
  const auto is_gone = [&](const std::string& name) {
    return env.FileExists(db.GetName() + "/" + name).IsNotFound();
  };
  status = wait_for_readers([&] { return std::ranges::all_of(old_files, is_gone); });

  // Or a power loss could bring them back.
  std::unique_ptr<rocksdb::Directory> folder;
  if (status.ok()) status = env.NewDirectory(db.GetName(), &folder);
  return status.ok() ? folder->Fsync() : status;
}

}  // namespace perdure
