#include "tests/journal/failing_disk.hpp"

#include <fmt/core.h>
#include <pthread.h>
#include <rocksdb/file_system.h>

#include <algorithm>
#include <array>

namespace perdure {
namespace {

std::string own_thread_name() {
  std::array<char, 16> name{};
  ::pthread_getname_np(::pthread_self(), name.data(), name.size());
  return name.data();
}

}  // namespace

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

class FailingDisk::Writer final : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  Writer(FailingDisk& disk, std::string path, std::unique_ptr<rocksdb::FSWritableFile> real,
         std::shared_ptr<VolatileFiles::File> file)
      : FSWritableFileOwnerWrapper(std::move(real)),
        disk_(disk),
        path_(std::move(path)),
        file_(std::move(file)) {}

  IOStatus Append(const rocksdb::Slice& data, const IOOptions& options, IODebugContext* debug) override {
    const std::scoped_lock lock(disk_.mutex_);
    const IOStatus admitted = disk_.admit(Operation::kWrite, path_);
    const rocksdb::Slice part(data.data(),
                              admitted.ok() ? data.size() : disk_.chance_() % (data.size() + 1) / 2);
    file_->bytes.append(part.data(), part.size());
    const IOStatus written = target()->Append(part, options, debug);
    return admitted.ok() ? written : admitted;
  }

  IOStatus Append(const rocksdb::Slice& data, const IOOptions& options,
                  const rocksdb::DataVerificationInfo& /*checksum*/, IODebugContext* debug) override {
    return Append(data, options, debug);
  }

  IOStatus Sync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    const std::scoped_lock lock(disk_.mutex_);
    IOStatus status = disk_.admit(Operation::kSync, path_);
    file_->sync_failed = file_->sync_failed || !status.ok();
    const bool skipped = !disk_.skipped_syncs.empty() && path_.find(disk_.skipped_syncs) != std::string::npos;
    if (!file_->sync_failed && !skipped) file_->synced = file_->bytes.size();
    return status;
  }

  IOStatus Fsync(const IOOptions& options, IODebugContext* debug) override { return Sync(options, debug); }

 private:
  FailingDisk& disk_;
  std::string path_;
  std::shared_ptr<VolatileFiles::File> file_;
};

class FailingDisk::Folder final : public rocksdb::FSDirectory {
 public:
  Folder(FailingDisk& disk, std::string path) : disk_(disk), path_(std::move(path)) {}

  IOStatus Fsync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    const std::scoped_lock lock(disk_.mutex_);
    IOStatus status = disk_.admit(Operation::kSync, path_ + "/");
    if (status.ok() && path_ == disk_.folder_ && disk_.skipped_syncs != "folder") disk_.files_.sync_names();
    return status;
  }

  IOStatus Close(const IOOptions& /*options*/, IODebugContext* /*debug*/) override { return IOStatus::OK(); }

 private:
  FailingDisk& disk_;
  std::string path_;
};

class FailingDisk::Files final : public rocksdb::FileSystemWrapper {
 public:
  explicit Files(FailingDisk& disk) : FileSystemWrapper(rocksdb::FileSystem::Default()), disk_(disk) {}

  const char* Name() const override { return "FailingDisk"; }

  IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file, IODebugContext* debug) override {
    const std::scoped_lock lock(disk_.mutex_);
    IOStatus status = disk_.admit(Operation::kCreate, path);
    if (status.ok()) status = target()->NewWritableFile(path, options, file, debug);
    if (!status.ok()) return status;
    const auto name = disk_.own_name(path);
    *file =
        std::make_unique<Writer>(disk_, path, std::move(*file),
                                 name ? disk_.files_.create(*name) : std::make_shared<VolatileFiles::File>());
    return status;
  }

  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions& options,
                      IODebugContext* debug) override {
    const std::scoped_lock lock(disk_.mutex_);
    IOStatus status = disk_.admit(Operation::kRename, to);
    if (status.ok()) status = target()->RenameFile(from, to, options, debug);
    if (status.ok() && disk_.own_name(from)) disk_.files_.rename(*disk_.own_name(from), *disk_.own_name(to));
    return status;
  }

  IOStatus DeleteFile(const std::string& path, const IOOptions& options, IODebugContext* debug) override {
    const std::scoped_lock lock(disk_.mutex_);
    IOStatus status = disk_.admit(Operation::kRemove, path);
    if (status.ok()) status = target()->DeleteFile(path, options, debug);
    if (status.ok() && disk_.own_name(path)) disk_.files_.remove(*disk_.own_name(path));
    return status;
  }

  IOStatus NewDirectory(const std::string& path, const IOOptions& /*options*/,
                        std::unique_ptr<rocksdb::FSDirectory>* folder, IODebugContext* /*debug*/) override {
    *folder = std::make_unique<Folder>(disk_, path);
    return IOStatus::OK();
  }

  IOStatus GetFreeSpace(const std::string& path, const IOOptions& options, std::uint64_t* free,
                        IODebugContext* debug) override {
    if (std::this_thread::get_id() != disk_.owner_ && !own_thread_name().starts_with("rocksdb:"))
      disk_.watched_ = true;
    return target()->GetFreeSpace(path, options, free, debug);
  }

  // It would write behind the model's back.
  IOStatus ReopenWritableFile(const std::string& /*path*/, const rocksdb::FileOptions& /*options*/,
                              std::unique_ptr<rocksdb::FSWritableFile>* /*file*/,
                              IODebugContext* /*debug*/) override {
    return IOStatus::NotSupported("FailingDisk does not model writing to an existing file");
  }

 private:
  FailingDisk& disk_;
};

namespace {

// RocksDB sleeps for a second after each flush or compaction that fails.
class ImpatientEnv final : public rocksdb::EnvWrapper {
 public:
  explicit ImpatientEnv(const std::shared_ptr<rocksdb::FileSystem>& files)
      : EnvWrapper(rocksdb::NewCompositeEnv(files)) {
    file_system_ = files;
  }

  void SleepForMicroseconds(int count) override { EnvWrapper::SleepForMicroseconds(std::min(count, 1000)); }
};

std::string_view kind_of_store_file(std::string_view path) {
  if (path.ends_with('/')) return "the folder";
  if (path.ends_with(".log")) return "a log";
  if (path.ends_with(".sst")) return "a table";
  return path.find("/MANIFEST") != std::string_view::npos ? "the MANIFEST" : "another file";
}

}  // namespace

FailingDisk::FailingDisk(std::string folder, std::uint64_t seed)
    : folder_(std::move(folder)),
      chance_(seed),
      env_(std::make_unique<ImpatientEnv>(std::make_shared<Files>(*this))) {}

void FailingDisk::plan(Plan plan) {
  const std::scoped_lock lock(mutex_);
  plan_ = plan;
}

void FailingDisk::begin(StoreActivity activity) {
  const std::scoped_lock lock(mutex_);
  activity_ = activity;
}

std::optional<std::string> FailingDisk::struck() const {
  const std::scoped_lock lock(mutex_);
  return struck_;
}

void FailingDisk::restart() {
  const std::scoped_lock lock(mutex_);
  plan_.reset();
  struck_.reset();
  if (!left_) return;
  files_ = *std::exchange(left_, std::nullopt);
  FolderImage image = files_.image();
  image.merge(left_by_others_);
  restore_folder(folder_, image);
}

IOStatus FailingDisk::admit(Operation operation, const std::string& path) {
  if (!plan_ || !path.starts_with(folder_)) return IOStatus::OK();
  const DiskFault fault = plan_->fault;
  const bool takes_space = operation == Operation::kCreate || operation == Operation::kWrite;
  if (fault == DiskFault::kFullDisk && !takes_space) return IOStatus::OK();
  if (fault == DiskFault::kFailedSync && operation != Operation::kSync) return IOStatus::OK();

  if (!struck_) {
    if (activity() != plan_->during || plan_->spared-- > 0) return IOStatus::OK();
    constexpr auto kOperations = names("creation", "write", "sync", "renaming", "removal");
    struck_ =
        fmt::format("{} of {}", kOperations[static_cast<std::size_t>(operation)], kind_of_store_file(path));
    if (fault == DiskFault::kFailedSync) return IOStatus::IOError("While fsync", "Input/output error");
    if (fault != DiskFault::kFullDisk) note_what_is_left();
  }
  if (fault != DiskFault::kFullDisk) return IOStatus::OK();
  // As RocksDB's own file system reports it.
  IOStatus full = IOStatus::NoSpace("While writing", "No space left on device");
  full.SetRetryable(true);
  return full;
}

StoreActivity FailingDisk::activity() const {
  if (std::this_thread::get_id() == owner_) return activity_;
  if (!own_thread_name().starts_with("rocksdb:high")) return StoreActivity::kCompacting;
  return activity_ == StoreActivity::kClosing ? activity_ : StoreActivity::kFlushing;
}

void FailingDisk::note_what_is_left() {
  left_ = plan_->fault == DiskFault::kKill ? files_.copy() : files_.after_power_cut(chance_);
  left_by_others_.clear();
  for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
    const std::string name = entry.path().filename();
    if (!files_.find(name)) left_by_others_[name] = bytes_of_file(entry.path());
  }
}

std::optional<std::string> FailingDisk::own_name(const std::string& path) const {
  // RocksDB doubles some slashes.
  const std::filesystem::path file = std::filesystem::path(path).lexically_normal();
  if (file.parent_path() != folder_) return std::nullopt;
  return file.filename();
}

}  // namespace perdure
