#pragma once

// Whether a process has a file open for writing, which no pause in its growth can tell. The kernel says so
// exactly, by refusing a read lease, but only to the file's owner. Of others' files, such as an SFTP user's,
// it is known from inotify that one has been written to and not closed since. Neither sees another machine.

#include <chrono>
#include <map>
#include <set>
#include <string>

#include "operators/descriptor.hpp"

namespace perdure {

// For one thread, which may wait for the disk.
class OpenWriters {
 public:
  // Takes in what has happened, and from now on watches just these folders. Each ends with a slash.
  void watch(const std::set<std::string>& folders);
  // `file` is the path, opened for reading.
  bool has_writer(const std::string& path, const Descriptor& file);

 private:
  void read_events();

  Descriptor events_;
  std::multimap<int, std::string> folders_;  // By watch. Links can give one folder several paths.
  std::map<std::string, std::chrono::steady_clock::time_point> written_;
};

}  // namespace perdure
