#pragma once

#include <map>
#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "tests/journal/folder_image.hpp"

namespace perdure {

// One folder's files, and how much of them has reached the disk. Bytes get there by a sync of their file, and
// names only by a sync of the folder. Until then, sectors arrive in any order and changes of names in the
// order they were made, as on a journaling file system.
class VolatileFiles {
 public:
  struct File {
    std::string bytes;
    std::size_t synced = 0;
    bool sync_failed = false;  // Linux then takes the pages for written, and no later sync writes them.
  };

  std::shared_ptr<File> find(const std::string& name) const;
  std::shared_ptr<File> create(const std::string& name);
  void rename(const std::string& from, const std::string& to);
  void remove(const std::string& name);
  void sync_names();

  // What a process sees.
  FolderImage image() const;
  // What the next process inherits if this one is killed now.
  VolatileFiles copy() const;
  // One of the states that the disk can be in if the power fails now.
  VolatileFiles after_power_cut(std::mt19937_64& chance) const;

 private:
  using Names = std::map<std::string, std::shared_ptr<File>>;
  Names& next_names();

  std::vector<Names> history_{1};  // From the last sync of the folder to the present.
};

}  // namespace perdure
