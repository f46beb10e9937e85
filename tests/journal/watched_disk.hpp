#pragma once

#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

#include <atomic>
#include <functional>

namespace perdure {

// The real file system, with the syncs of RocksDB's log counted, and failed or held up on demand.
class WatchedDisk {
 public:
  rocksdb::Env* env() { return env_.get(); }

  std::atomic<int> syncs = 0;
  std::atomic<bool> fail_syncs = false;
  std::function<void()> before_sync;  // Runs on the committing thread.

 private:
  class Log final : public rocksdb::FSWritableFileOwnerWrapper {
   public:
    Log(std::unique_ptr<rocksdb::FSWritableFile> file, WatchedDisk& disk)
        : FSWritableFileOwnerWrapper(std::move(file)), disk_(disk) {}

    rocksdb::IOStatus Sync(const rocksdb::IOOptions& options, rocksdb::IODebugContext* debug) override {
      if (disk_.before_sync) disk_.before_sync();
      ++disk_.syncs;
      if (disk_.fail_syncs) return rocksdb::IOStatus::IOError("the disk is failing");
      return FSWritableFileOwnerWrapper::Sync(options, debug);
    }

   private:
    WatchedDisk& disk_;
  };

  class Files final : public rocksdb::FileSystemWrapper {
   public:
    explicit Files(WatchedDisk& disk) : FileSystemWrapper(rocksdb::FileSystem::Default()), disk_(disk) {}

    const char* Name() const override { return "WatchedDisk"; }
    rocksdb::IOStatus NewWritableFile(const std::string& name, const rocksdb::FileOptions& options,
                                      std::unique_ptr<rocksdb::FSWritableFile>* file,
                                      rocksdb::IODebugContext* debug) override {
      rocksdb::IOStatus status = target()->NewWritableFile(name, options, file, debug);
      if (status.ok() && name.ends_with(".log")) *file = std::make_unique<Log>(std::move(*file), disk_);
      return status;
    }

   private:
    WatchedDisk& disk_;
  };

  std::unique_ptr<rocksdb::Env> env_ = rocksdb::NewCompositeEnv(std::make_shared<Files>(*this));
};

}  // namespace perdure
