#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace perdure {

// Hears what a scan depends on, each thing before it is looked at, so that no change can fall between the
// look and a watch. The paths of folders are free of links.
class FolderObserver {
 public:
  virtual ~FolderObserver() = default;
  virtual void lists(const std::string& folder) = 0;
  virtual void looks_up(const std::string& folder, const std::string& name) = 0;
  // Something failed that may mend with no change to any file, such as a lack of descriptors.
  virtual void must_look_again() = 0;
};

// Differs once a file has been written or replaced.
struct FileStamp {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::int64_t size = 0;
  std::int64_t modified_ns = 0;
  std::int64_t changed_ns = 0;
  bool operator==(const FileStamp&) const = default;
};

struct FolderListing {
  std::map<std::string, FileStamp> files;  // Regular files with the name of a DAG file.
  std::map<std::string, int> unreadable;   // Files and folders, with errno. The folder itself if it is gone.
};

// Follows links, but lists nothing a second time through one. `folder` is absolute, and so are the paths.
FolderListing list_dag_folder(const std::string& folder, FolderObserver* observer);

// The stamp of the regular file that an absolute path leads to, or an empty one.
FileStamp stamp_of_file(const std::string& path, FolderObserver* observer);

}  // namespace perdure
