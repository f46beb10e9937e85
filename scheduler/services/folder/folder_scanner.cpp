#include "scheduler/services/folder/folder_scanner.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <optional>
#include <system_error>
#include <utility>

#include "engine/dag/recognise.hpp"
#include "operators/descriptor.hpp"
#include "scheduler/runtime/dag_file.hpp"
#include "scheduler/services/folder/folder_listing.hpp"

namespace perdure {
namespace {

// File systems keep times coarsely, so a file that was written this lately can change and keep its stamp.
constexpr std::chrono::seconds kStampGrain{2};

// A file as it was last read.
struct FileVersion {
  FileStamp stamp;
  bool settled = false;  // Whether the same stamp proves the same content.
  int error = 0;
  std::size_t content = 0;  // A hash of the bytes, or the error.

  bool holds_at(const FileStamp& now) const { return settled && stamp == now; }
};

bool is_oversized(const FileStamp& stamp) { return std::cmp_greater(stamp.size, Limits::kFileBytes); }

// Of an oversized file, only the start. It never blocks, even if a FIFO has just taken the file's place.
Result<std::string, std::error_code> read_stamped_file(const std::string& path, const FileStamp& stamp) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!file) return std::error_code(errno, std::generic_category());
  std::string bytes(is_oversized(stamp) ? Limits::kMiB : static_cast<std::size_t>(stamp.size), '\0');
  std::size_t filled = 0;
  while (filled < bytes.size()) {
    const ssize_t got = ::read(file.number(), &bytes[filled], bytes.size() - filled);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) return std::error_code(errno, std::generic_category());
    if (got > 0) filled += static_cast<std::size_t>(got);
  }
  bytes.resize(filled);
  return bytes;
}

// Nothing if the file is not a DAG. Compiling comes first when it is likely to succeed, which saves a parse.
std::optional<CompiledDag> load_if_dag(const std::string& path, std::string_view bytes, bool oversized,
                                       bool was_dag) {
  if (was_dag || looks_like_dag(bytes)) {
    CompiledDag compiled = load_dag_file(path);
    if (compiled.dag || oversized || is_dag_file(bytes, path, was_dag)) return compiled;
  } else if (!oversized && is_dag_file(bytes, path, false)) {
    return load_dag_file(path);
  }
  return std::nullopt;
}

std::string absolute_folder_name(const std::string& folder) {
  std::error_code ignored;
  std::string name = std::filesystem::absolute(folder, ignored).lexically_normal().string();
  if (name.size() > 1 && name.ends_with('/')) name.pop_back();
  return name;
}

bool may_still_exist(const FolderListing& listing, const std::string& path) {
  if (listing.files.contains(path)) return true;
  for (std::size_t end = path.size(); end != 0 && end != std::string::npos; end = path.rfind('/', end - 1)) {
    if (listing.unreadable.contains(path.substr(0, end))) return true;
  }
  return false;
}

}  // namespace

struct FolderScanner::State {
  struct Entry {
    std::optional<FileVersion> version;
    bool is_dag = false;
    std::map<std::string, std::size_t> includes;  // With the content that each had.
  };

  std::string folder;
  std::map<std::string, Entry> entries;
  std::map<std::string, FileVersion> earlier_includes;
  std::map<std::string, int> earlier_unreadable;

  // Of the scan under way.
  FolderObserver* observer = nullptr;
  std::map<std::string, FileVersion> includes;

  FileVersion read(const std::string& path, const FileStamp& stamp, std::string& bytes) const {
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    auto found = read_stamped_file(path, stamp);
    if (!found) {
      const int error = found.error().value();
      if (error != EACCES && observer != nullptr) observer->must_look_again();
      return {stamp, false, error, static_cast<std::size_t>(error)};
    }
    bytes = *std::move(found);
    return {stamp, std::chrono::nanoseconds(stamp.changed_ns) < now - kStampGrain, 0,
            std::hash<std::string>()(bytes) + static_cast<std::size_t>(stamp.size)};
  }

  const FileVersion& include_now(const std::string& path) {
    const auto [found, is_new] = includes.try_emplace(path);
    if (!is_new) return found->second;
    const FileStamp stamp = stamp_of_file(path, observer);
    const auto earlier = earlier_includes.find(path);
    if (earlier != earlier_includes.end() && earlier->second.holds_at(stamp)) {
      found->second = earlier->second;
    } else if (std::string bytes; stamp != FileStamp{}) {
      found->second = read(path, stamp, bytes);
    }
    return found->second;
  }

  bool includes_changed(const Entry& entry) {
    // Counted, so that every one of them is looked at before the DAG is compiled again.
    return std::ranges::count_if(entry.includes, [&](const auto& include) {
             return include_now(include.first).content != include.second;
           }) > 0;
  }

  // False if an include was first looked at only now, and may have changed since the compiler read it.
  bool record_includes(Entry& entry, const CompiledDag& compiled) {
    bool certain = true;
    entry.includes.clear();
    for (const std::string& path : compiled.includes) {
      const bool seen_before = includes.contains(path);
      const FileVersion& version = include_now(path);
      entry.includes.emplace(path, version.content);
      certain = certain && (seen_before || version.settled);
    }
    return certain;
  }

  void examine(const std::string& path, const FileStamp& stamp, Entry& entry, FolderChange& change) {
    const bool stale = includes_changed(entry);
    if (!stale && entry.version && entry.version->holds_at(stamp)) return;
    std::string bytes;
    const FileVersion version = read(path, stamp, bytes);
    if (version.error == ENOENT) return;
    const std::optional<FileVersion> earlier = std::exchange(entry.version, version);
    if (!stale && earlier && earlier->content == version.content) return;
    if (version.error != 0 && !entry.is_dag) return;

    std::optional<CompiledDag> compiled = load_if_dag(path, bytes, is_oversized(stamp), entry.is_dag);
    if (compiled) {
      while (!record_includes(entry, *compiled)) compiled = load_dag_file(path);
      change.changed.push_back({path, *std::move(compiled)});
      entry.is_dag = true;
    } else {
      if (entry.is_dag) change.removed.push_back(path);
      entry = {version};
    }
  }

  void remove_missing(const FolderListing& listing, FolderChange& change) {
    // A listing made while a link is swapped can miss files that both the old and the new folder have.
    std::optional<FolderListing> second;
    std::erase_if(entries, [&](const auto& item) {
      const auto& [path, entry] = item;
      if (may_still_exist(listing, path)) return false;
      if (!entry.is_dag) return true;
      if (!second) second = list_dag_folder(folder, observer);
      if (second->unreadable.contains(folder) || may_still_exist(*second, path)) return false;
      change.removed.push_back(path);
      return true;
    });
    std::ranges::sort(change.removed);
  }
};

FolderScanner::FolderScanner(std::string folder, std::set<std::string> known)
    : state_(std::make_unique<State>()) {
  state_->folder = std::move(folder);
  state_->folder = absolute_folder_name(state_->folder);
  while (!known.empty()) state_->entries[std::move(known.extract(known.begin()).value())].is_dag = true;
}

FolderScanner::~FolderScanner() = default;

FolderChange FolderScanner::scan(FolderObserver* observer) {
  State& state = *state_;
  FolderChange change;
  FolderListing listing = list_dag_folder(state.folder, observer);
  if (const auto top = listing.unreadable.find(state.folder); top != listing.unreadable.end()) {
    change.fault = fmt::format("cannot read the folder {}: {}", state.folder,
                               std::generic_category().message(top->second));
    return change;
  }
  state.observer = observer;
  for (const auto& [path, stamp] : listing.files) {
    State::Entry& entry = state.entries[path];
    state.examine(path, stamp, entry, change);
    if (entry.version && entry.version->error != 0) listing.unreadable.emplace(path, entry.version->error);
  }
  state.remove_missing(listing, change);
  for (const auto& [path, error] : listing.unreadable) {
    if (state.earlier_unreadable.contains(path)) continue;
    change.unreadable.push_back(
        fmt::format("cannot read {}: {}", path, std::generic_category().message(error)));
  }
  state.earlier_unreadable = std::move(listing.unreadable);
  state.earlier_includes = std::exchange(state.includes, {});
  return change;
}

}  // namespace perdure
