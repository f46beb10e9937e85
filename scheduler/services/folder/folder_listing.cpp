#include "scheduler/services/folder/folder_listing.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "engine/dag/recognise.hpp"

namespace perdure {
namespace {

FileStamp stamp_from(const struct stat& status) {
  const auto nanoseconds = [](const timespec& time) {
    // Unsigned, since a file's time can be set beyond what fits.
    return static_cast<std::int64_t>((static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000U) +
                                     static_cast<std::uint64_t>(time.tv_nsec));
  };
  return {status.st_dev, status.st_ino, status.st_size, nanoseconds(status.st_mtim),
          nanoseconds(status.st_ctim)};
}

std::string path_within(const std::string& folder, const std::string& name) {
  return folder.ends_with('/') ? folder + name : folder + '/' + name;
}

// Resolves `route` from the folder `at` one name at a time, as the kernel does, since replacing any link or
// folder on the way changes where it leads. Gives the place reached, which may not exist.
std::string follow_route(std::filesystem::path at, const std::filesystem::path& route,
                         FolderObserver* observer) {
  constexpr int kMostLinks = 40;
  std::vector<std::filesystem::path> ahead(route.begin(), route.end());
  std::ranges::reverse(ahead);
  for (int links = 0; !ahead.empty() && links <= kMostLinks;) {
    const std::filesystem::path name = std::move(ahead.back());
    ahead.pop_back();
    if (name.empty() || name == ".") continue;
    if (name == ".." || name.is_absolute()) {
      at = name == ".." ? at.parent_path() : name;
      continue;
    }
    if (observer != nullptr) observer->looks_up(at.string(), name.string());
    std::error_code no_link;
    const std::filesystem::path target = std::filesystem::read_symlink(at / name, no_link);
    if (no_link) {
      at /= name;
      continue;
    }
    ++links;
    const std::vector<std::filesystem::path> names(target.begin(), target.end());
    ahead.insert(ahead.end(), names.rbegin(), names.rend());
  }
  return at.string();
}

class FolderWalk {
 public:
  explicit FolderWalk(FolderObserver* observer) : observer_(observer) {}

  FolderListing from(const std::string& folder) && {
    const std::string real = follow_route("/", folder, observer_);
    // A link to a folder above would bring in all its neighbours.
    for (std::filesystem::path above = real; above.has_relative_path();) {
      above = above.parent_path();
      if (struct stat status{}; ::stat(above.c_str(), &status) == 0) is_first_visit(status);
    }
    folders_.push_back({folder, real});
    // Links come last, so that what has a path of its own is listed under that one.
    while (!folders_.empty() || !links_.empty()) {
      if (folders_.empty()) {
        const auto link = links_.extract(links_.begin());
        follow(link.key(), link.mapped());
      } else {
        const Place next = std::move(folders_.back());
        folders_.pop_back();
        read(next, next.path == folder);
      }
    }
    return std::move(listing_);
  }

 private:
  struct Place {
    std::string path;
    std::string real;
  };

  bool is_first_visit(const struct stat& status) {
    return visited_.emplace(status.st_dev, status.st_ino).second;
  }

  void failed(const std::string& path, int error, bool must_exist = false) {
    const bool gone = error == ENOENT || error == ENOTDIR || error == ELOOP;
    if (!gone || must_exist) listing_.unreadable.emplace(path, error);
    if (!gone && error != EACCES && observer_ != nullptr) observer_->must_look_again();
  }

  void read(const Place& folder, bool is_top) {
    if (observer_ != nullptr) observer_->lists(folder.real);
    const auto close = [](DIR* open) { ::closedir(open); };
    const std::unique_ptr<DIR, decltype(close)> stream(::opendir(folder.path.c_str()), close);
    struct stat status{};
    if (!stream || ::fstat(::dirfd(stream.get()), &status) != 0) {
      failed(folder.path, errno, is_top);
      return;
    }
    if (!is_first_visit(status)) return;
    for (;;) {
      errno = 0;
      const dirent* entry = ::readdir(stream.get());
      if (entry == nullptr) break;
      take(folder, ::dirfd(stream.get()), *entry);
    }
    if (errno != 0) failed(folder.path, errno, is_top);
  }

  void take(const Place& folder, int descriptor, const dirent& entry) {
    const std::string name = static_cast<const char*>(entry.d_name);
    if (entry.d_type == DT_REG ? !is_dag_file_name(name) : is_passed_over_name(name)) return;
    std::string path = path_within(folder.path, name);
    struct stat status{};
    if (::fstatat(descriptor, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
      failed(path, errno);
    } else if (S_ISLNK(status.st_mode)) {
      links_.emplace(std::move(path), folder.real);
    } else if (S_ISDIR(status.st_mode)) {
      folders_.push_back({std::move(path), path_within(folder.real, name)});
    } else if (S_ISREG(status.st_mode) && (entry.d_type == DT_REG || is_dag_file_name(name))) {
      is_first_visit(status);
      listing_.files.emplace(std::move(path), stamp_from(status));
    }
  }

  void follow(const std::string& path, const std::string& real_folder) {
    const std::string name = path.substr(path.rfind('/') + 1);
    struct stat status{};
    // A link to a log, say, which must not be watched.
    if (!is_dag_file_name(name) && ::stat(path.c_str(), &status) == 0 && !S_ISDIR(status.st_mode)) return;
    std::string real = follow_route(real_folder, name, observer_);
    if (::stat(path.c_str(), &status) != 0) {
      failed(path, errno);
    } else if (S_ISDIR(status.st_mode)) {
      if (!visited_.contains({status.st_dev, status.st_ino})) folders_.push_back({path, std::move(real)});
    } else if (S_ISREG(status.st_mode) && is_dag_file_name(name) && is_first_visit(status)) {
      listing_.files.emplace(path, stamp_from(status));
    }
  }

  FolderObserver* observer_;
  FolderListing listing_;
  std::vector<Place> folders_;
  std::map<std::string, std::string> links_;  // To the real path of the folder that holds the link.
  std::set<std::pair<dev_t, ino_t>> visited_;
};

}  // namespace

FolderListing list_dag_folder(const std::string& folder, FolderObserver* observer) {
  return FolderWalk(observer).from(folder);
}

FileStamp stamp_of_file(const std::string& path, FolderObserver* observer) {
  if (observer != nullptr) follow_route("/", path, observer);
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) ? stamp_from(status) : FileStamp{};
}

}  // namespace perdure
