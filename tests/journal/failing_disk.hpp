#pragma once

#include <rocksdb/env.h>

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "engine/base/names.hpp"
#include "tests/journal/volatile_files.hpp"

namespace perdure {

enum class DiskFault : std::uint8_t { kPowerCut, kKill, kFullDisk, kFailedSync };
constexpr auto names_of(DiskFault /*unused*/) {
  return names("power cut", "kill", "full disk", "failed sync");
}

// The last two are the work of RocksDB's own threads. The flush that closing waits for counts as closing.
enum class StoreActivity : std::uint8_t { kOpening, kCommitting, kClosing, kFlushing, kCompacting };
constexpr auto names_of(StoreActivity /*unused*/) {
  return names("opening", "committing", "closing", "flushing", "compacting");
}

// A file system for RocksDB on which a fault strikes at a chosen operation. The files are real but never
// synced: VolatileFiles keeps track of what a disk would hold of those in the store's folder. Other
// folders never fail.
//
// A power cut or a kill takes note of what it leaves, and lets the store run on, so that it can be closed.
// Nothing that the store says or writes after that counts.
class FailingDisk {
 public:
  struct Plan {
    DiskFault fault = DiskFault::kPowerCut;
    StoreActivity during = StoreActivity::kOpening;
    std::size_t spared = 0;  // How many operations of that activity go well first.
  };

  FailingDisk(std::string folder, std::uint64_t seed);

  rocksdb::Env* env() { return env_.get(); }

  void plan(Plan plan);
  // What the thread that made this disk does from now on.
  void begin(StoreActivity activity);
  // Where the fault has struck, such as "sync of a log".
  std::optional<std::string> struck() const;
  // Whether RocksDB has started a thread that waits for free space, to resume writing by itself.
  bool is_watched() const { return watched_; }
  // With the store closed: leaves the folder as the fault did, and the disk in good order.
  void restart();

  // To show that a test notices: syncs of files with this in their name, or "folder", report success and do
  // nothing.
  std::string skipped_syncs;

 private:
  class Files;
  class Writer;
  class Folder;
  enum class Operation : std::uint8_t { kCreate, kWrite, kSync, kRename, kRemove };

  // Lets the fault strike if its time has come. Returns the error that the operation is to fail with.
  rocksdb::IOStatus admit(Operation operation, const std::string& path);
  StoreActivity activity() const;
  void note_what_is_left();
  // The file's name, if it is in the store's folder.
  std::optional<std::string> own_name(const std::string& path) const;

  std::string folder_;
  std::thread::id owner_ = std::this_thread::get_id();
  mutable std::mutex mutex_;  // Held through each operation.
  std::mt19937_64 chance_;
  VolatileFiles files_;
  StoreActivity activity_ = StoreActivity::kOpening;
  std::optional<Plan> plan_;
  std::optional<std::string> struck_;
  std::optional<VolatileFiles> left_;
  std::atomic<bool> watched_ = false;
  FolderImage left_by_others_;  // FORMAT and LOCK, which are not written through this file system.
  std::unique_ptr<rocksdb::Env> env_;
};

}  // namespace perdure
