#pragma once

// Finds the files of one pattern that are finished: unchanged for as long as `settle` says, by this process's
// own looks and not by their times, and not open for writing. Each is reported once, until it changes.

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "engine/dag/triggers.hpp"
#include "scheduler/services/folder/folder_listing.hpp"
#include "scheduler/services/triggers/open_writers.hpp"

namespace perdure {

struct FinishedFile {
  std::string path;
  std::int64_t size = 0;
  std::string sha256;
};

// For one thread at a time, which may wait for the disk.
class FinishedFiles {
 public:
  struct Found {
    std::vector<FinishedFile> files;  // The oldest first.
    std::vector<std::string> faults;  // Each once, for as long as it lasts.
    bool has_more = false;
    Duration listing_took{};
  };

  // The pattern is absolute. `writers` may come from a predecessor.
  FinishedFiles(std::string pattern, Duration settle, std::shared_ptr<OpenWriters> writers)
      : pattern_(std::move(pattern)), settle_(settle), writers_(std::move(writers)) {}

  // With `only_watches` it reports no file, but keeps track of who writes which.
  Found look(bool only_watches);
  // It is reported again.
  void forget(const std::string& path) { files_.erase(path); }
  // Any thread may cut a long read short, for good.
  void abandon() { is_abandoned_ = true; }

 private:
  struct Seen {
    FileStamp stamp;
    std::chrono::steady_clock::time_point since;
    bool is_reported = false;
  };

  void list(std::set<std::string>& faults);
  // Nothing if it is not finished after all.
  Result<std::optional<FinishedFile>> read(const std::string& path, const FileStamp& stamp);

  std::string pattern_;
  Duration settle_;
  std::shared_ptr<OpenWriters> writers_;
  std::map<std::string, Seen> files_;
  std::set<std::string> faults_;
  std::atomic<bool> is_abandoned_ = false;
};

}  // namespace perdure
