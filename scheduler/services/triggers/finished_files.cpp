#include "scheduler/services/triggers/finished_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <glob.h>
#include <openssl/evp.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <system_error>

#include "engine/base/digest.hpp"
#include "engine/base/text.hpp"

namespace perdure {
namespace {

std::vector<std::string> paths_matching(const std::string& pattern) {
  glob_t found{};
  std::vector<std::string> paths;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): only GLOB_TILDE makes it so.
  if (::glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found) == 0)
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  return paths;
}

// A download that broke off stays under such a name, closed and unchanged.
bool has_name_of_partial_file(std::string_view path, std::string_view pattern) {
  const std::string name = lowercase(path.substr(path.rfind('/') + 1));
  const auto is_unasked = [&, asked = lowercase(pattern)](std::string_view ending) {
    return name.ends_with(ending) && !asked.ends_with(ending);
  };
  // Office keeps a file with ~$ before its name beside each open document.
  return name.starts_with("~$") ||
         std::ranges::any_of(names(".part", ".partial", ".filepart", ".crdownload", ".tmp"), is_unasked);
}

// Empty unless it is a regular file. A link is none: whoever may drop files could point one at the daemon's
// own.
FileStamp stamp_of_dropped_file(const std::string& path) {
  constexpr std::int64_t kNanoseconds = 1'000'000'000;
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return {status.st_dev, status.st_ino, status.st_size,
          (status.st_mtim.tv_sec * kNanoseconds) + status.st_mtim.tv_nsec,
          (status.st_ctim.tv_sec * kNanoseconds) + status.st_ctim.tv_nsec};
}

Error unreadable_drop(const std::string& path, int number) {
  return {errors::kUsage,
          fmt::format("{} cannot be read: {}", path, std::generic_category().message(number))};
}

}  // namespace

void FinishedFiles::list(std::set<std::string>& faults) {
  const std::vector<std::string> folders = paths_matching(pattern_.substr(0, pattern_.rfind('/') + 1));
  for (const std::string& folder : folders) {
    if (::access(folder.c_str(), R_OK | X_OK) != 0) faults.insert(unreadable_drop(folder, errno).message);
  }
  writers_->watch({folders.begin(), folders.end()});
  const std::vector<std::string> paths = paths_matching(pattern_);
  if (paths.size() > TriggerLimits::kFiles) {
    faults.insert(
        fmt::format("{} matches more than {} files, so none fires; move those away that have been dealt with",
                    pattern_, TriggerLimits::kFiles));
    files_.clear();
    return;
  }
  std::map<std::string, Seen> present;
  for (const std::string& path : paths) {
    const FileStamp stamp =
        has_name_of_partial_file(path, pattern_) ? FileStamp() : stamp_of_dropped_file(path);
    if (stamp == FileStamp()) continue;
    const auto before = files_.find(path);
    present[path] = before != files_.end() && before->second.stamp == stamp
                        ? before->second
                        : Seen{stamp, std::chrono::steady_clock::now()};
  }
  files_ = std::move(present);
}

FinishedFiles::Found FinishedFiles::look(bool only_watches) {
  constexpr std::size_t kFilesAtOnce = 256;
  const auto began = std::chrono::steady_clock::now();
  std::set<std::string> faults;
  list(faults);
  Found found{.listing_took = std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now() - began)};
  std::vector<std::pair<std::int64_t, std::string>> settled;
  for (const auto& [path, seen] : files_) {
    if (!only_watches && !seen.is_reported && began - seen.since >= settle_)
      settled.emplace_back(seen.stamp.modified_ns, path);
  }
  std::ranges::sort(settled);
  for (const auto& [modified, path] : settled) {
    found.has_more = found.files.size() == kFilesAtOnce;
    if (found.has_more || is_abandoned_) break;
    Seen& seen = files_.at(path);
    const Result<std::optional<FinishedFile>> file = read(path, seen.stamp);
    if (!file) faults.insert(file.error().message);
    seen.is_reported = file && *file;
    if (seen.is_reported) found.files.push_back(**file);
  }
  std::ranges::set_difference(faults, faults_, std::back_inserter(found.faults));
  faults_ = std::move(faults);
  return found;
}

Result<std::optional<FinishedFile>> FinishedFiles::read(const std::string& path, const FileStamp& stamp) {
  using NotYet = std::optional<FinishedFile>;
  if (find_invalid_utf8(path) != std::string::npos)
    return Error{errors::kUsage, fmt::format("the name of {} is not UTF-8; rename it", repair_utf8(path))};
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  if (!file && errno != ENOENT && errno != EWOULDBLOCK) return unreadable_drop(path, errno);
  if (!file || writers_->has_writer(path, file)) return NotYet();
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  PERDURE_CHECK(EVP_DigestInit_ex(hash.get(), EVP_sha256(), nullptr) == 1);
  std::vector<char> buffer(std::size_t{64} * 1024);
  for (std::int64_t left = stamp.size; left > 0;) {
    const ssize_t size = ::read(file.number(), buffer.data(), buffer.size());
    if (size < 0) return unreadable_drop(path, errno);
    if (size == 0 || is_abandoned_) return NotYet();
    PERDURE_CHECK(EVP_DigestUpdate(hash.get(), buffer.data(), static_cast<std::size_t>(size)) == 1);
    left -= size;
  }
  Digest digest{};
  PERDURE_CHECK(EVP_DigestFinal_ex(hash.get(), digest.data(), nullptr) == 1);
  if (writers_->has_writer(path, file) || stamp_of_dropped_file(path) != stamp) return NotYet();
  return std::optional(FinishedFile{path, stamp.size, to_hex(digest)});
}

}  // namespace perdure
