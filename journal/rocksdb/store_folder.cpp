#include "journal/rocksdb/store_folder.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <filesystem>

#include "journal/envelope.hpp"

namespace perdure {
namespace {

constexpr const char* kMarkerFile = "FORMAT";
// A marker is written here and then renamed. While the database is being created this stands in for it, so
// that a crash leaves a folder we know.
constexpr const char* kDraftMarkerFile = "FORMAT.new";
constexpr std::string_view kMarkerWords = "perdure store format ";

Error folder_error(std::string_view action, const std::string& path, int number = errno) {
  return {errors::kStore,
          fmt::format("cannot {} the folder {}: {}", action, path, std::generic_category().message(number))};
}

Error not_a_store(const std::string& path, std::string_view evidence) {
  return {errors::kStore,
          fmt::format("{} is not a Perdure store: {}; choose an empty or new folder", path, evidence)};
}

Result<void> check_folder_is_empty(const std::string& path) {
  PERDURE_ASSIGN(const std::optional<std::string> name, first_name_in(path));
  if (name) return not_a_store(path, fmt::format(R"(it holds "{}")", *name));
  return {};
}

}  // namespace

Result<void> create_folder_durably(const std::string& path) {
  if (::access(path.c_str(), F_OK) == 0) return {};
  const int fault = errno;
  const std::filesystem::path folder(path);
  const std::string parent = folder.has_parent_path() ? folder.parent_path().string() : ".";
  if (fault != ENOENT || parent == path) return folder_error("create", path, fault);
  PERDURE_TRY(create_folder_durably(parent));
  if (::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) return folder_error("create", path);
  return sync_folder(parent);
}

Result<void> sync_folder(const std::string& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return folder_error("sync", path);
  const int fault = ::fsync(descriptor) == 0 ? 0 : errno;
  ::close(descriptor);
  if (fault != 0) return folder_error("sync", path, fault);
  return {};
}

Result<std::optional<std::string>> first_name_in(const std::string& path) {
  std::error_code fault;
  for (std::filesystem::directory_iterator entry(path, fault), end; !fault && entry != end;
       entry.increment(fault)) {
    std::string name = entry->path().filename();
    // The root of a file system of its own is empty too.
    if (name != "lost+found") return name;
  }
  if (fault) return folder_error("read", path, fault.value());
  return std::nullopt;
}

Result<void> StoreFolder::adopt(const std::string& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return folder_error("open", path);
  StoreFolder folder(path, descriptor);
  PERDURE_TRY(folder.draft_marker());
  return folder.mark_created();
}

Result<std::unique_ptr<StoreFolder>> StoreFolder::claim(const std::string& path) {
  PERDURE_TRY(create_folder_durably(path));
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return folder_error("open", path);
  auto folder = std::make_unique<StoreFolder>(path, descriptor);
  // Unlike RocksDB's fcntl lock, flock also tells two opens in one process apart.
  if (::flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return folder_error("lock", path);
    return Error{errors::kStoreBusy,
                 fmt::format("the store in {} is already open; wait for its holder to finish", path)};
  }
  if (::faccessat(descriptor, kMarkerFile, F_OK, 0) == 0) {
    PERDURE_ASSIGN(const std::uint64_t format, folder->read_marker());
    folder->has_earlier_format_ = format < kFormatVersion;
    return folder;
  }
  if (::faccessat(descriptor, kDraftMarkerFile, F_OK, 0) != 0) PERDURE_TRY(check_folder_is_empty(path));
  PERDURE_TRY(folder->draft_marker());
  folder->is_new_ = true;
  return folder;
}

StoreFolder::~StoreFolder() {
  // A child that is just being spawned shares the descriptor, so closing alone might not unlock.
  ::flock(descriptor_, LOCK_UN);
  ::close(descriptor_);
}

Result<void> StoreFolder::mark_created() {
  PERDURE_TRY(install_marker());
  is_new_ = false;
  return {};
}

Result<void> StoreFolder::raise_format() {
  if (!has_earlier_format_) return {};
  PERDURE_TRY(draft_marker());
  PERDURE_TRY(install_marker());
  has_earlier_format_ = false;
  return {};
}

Result<void> StoreFolder::note_database() {
  std::error_code fault;
  lock_path_ = (std::filesystem::absolute(path_, fault) / "LOCK").string();
  struct stat lock{};
  if (fault || ::stat(lock_path_.c_str(), &lock) != 0) return folder_error("open", path_);
  lock_identity_ = {lock.st_dev, lock.st_ino};
  return {};
}

Result<void> StoreFolder::check_in_place() const {
  struct stat lock{};
  const bool exists = ::stat(lock_path_.c_str(), &lock) == 0;
  if (exists && lock_identity_ == decltype(lock_identity_)(lock.st_dev, lock.st_ino)) return {};
  if (!exists && errno != ENOENT && errno != ENOTDIR) return folder_error("reach", path_);
  return Error{errors::kStore,
               fmt::format("the store in {} was {} while it was open, so nothing more can be recorded; {}",
                           path_, exists ? "replaced" : "deleted or moved",
                           exists ? "start again to use the one that is there now"
                                  : "put it back or restore a backup, then start again")};
}

Result<void> StoreFolder::install_marker() const {
  if (::renameat(descriptor_, kDraftMarkerFile, descriptor_, kMarkerFile) != 0 || ::fsync(descriptor_) != 0) {
    return folder_error("write to", path_);
  }
  return {};
}

Result<std::uint64_t> StoreFolder::read_marker() const {
  const int file = ::openat(descriptor_, kMarkerFile, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return folder_error("read", path_);
  std::array<char, 64> buffer{};
  const ssize_t size = ::read(file, buffer.data(), buffer.size());
  ::close(file);
  const std::string_view text(buffer.data(), size < 0 ? 0 : static_cast<std::size_t>(size));
  std::uint64_t version = 0;
  if (text.starts_with(kMarkerWords))
    std::from_chars(text.begin() + kMarkerWords.size(), text.end(), version);
  if (version == 0) return not_a_store(path_, "its FORMAT file names no format of Perdure");
  if (version <= kFormatVersion) return version;
  return Error{errors::kStore,
               fmt::format("the store in {} has format {}, but this Perdure reads formats up to {}; "
                           "upgrade Perdure",
                           path_, version, kFormatVersion)};
}

Result<void> StoreFolder::draft_marker() const {
  const int file = ::openat(descriptor_, kDraftMarkerFile, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
  if (file < 0) return folder_error("write to", path_);
  const std::string text = fmt::format("{}{}\n", kMarkerWords, kFormatVersion);
  errno = ENOSPC;  // A short write sets no reason of its own.
  const bool written = ::write(file, text.data(), text.size()) == std::ssize(text) && ::fsync(file) == 0;
  const int fault = errno;
  ::close(file);
  if (!written) return folder_error("write to", path_, fault);
  // Or a power loss could keep RocksDB's first files and lose this one, and the folder would not be known.
  if (::fsync(descriptor_) != 0) return folder_error("write to", path_);
  return {};
}

}  // namespace perdure
