#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "operators/descriptor.hpp"
#include "scheduler/services/folder/folder_listing.hpp"

namespace perdure {

// Watches what a scan depended on with inotify, and tells the events that could change its result.
class FolderEvents final : public FolderObserver {
 public:
  // Around each scan. What the scan no longer depends on is no longer watched.
  void begin_scan();
  void end_scan();

  void lists(const std::string& folder) override;
  void looks_up(const std::string& folder, const std::string& name) override;
  void must_look_again() override { complete_ = false; }

  // Whether every change will be heard of. If not, only scanning now and then finds them.
  bool complete() const { return complete_; }
  // Readable when there are events; -1 if inotify cannot be had.
  int descriptor() const { return inotify_.number(); }
  // Reads some of the waiting events, and says whether any calls for a scan.
  bool take_events();

 private:
  struct Interest {
    std::string folder;
    bool listed = false;
    std::set<std::string> names;
  };

  Interest* watch(const std::string& folder);
  bool matters(int watch, std::uint32_t mask, const std::string& name) const;

  Descriptor inotify_;
  bool complete_ = false;
  std::map<int, Interest> watches_;
  std::map<int, Interest> earlier_watches_;
  std::map<std::string, Interest*> by_folder_;  // Null for one that cannot be watched.
};

}  // namespace perdure
