#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "engine/base/result.hpp"

namespace perdure {

// A store's folder, locked for as long as this lives. The lock and the format marker are outside RocksDB,
// because opening a database already rewrites some of its files.
class StoreFolder {
 public:
  // Creates the folder if absent. Refuses one that is locked, of a newer format, or not a store.
  static Result<std::unique_ptr<StoreFolder>> claim(const std::string& path);
  // Marks a folder as a store, now that a whole database has been put there.
  static Result<void> adopt(const std::string& path);

  StoreFolder(std::string path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}
  ~StoreFolder();
  StoreFolder(const StoreFolder&) = delete;
  StoreFolder& operator=(const StoreFolder&) = delete;

  const std::string& path() const { return path_; }
  // Whether the database is yet to be created. In any other folder, a missing database is damage.
  bool is_new() const { return is_new_; }
  Result<void> mark_created();
  // Call it before each write. It marks a folder of an earlier format as this build's, so that an earlier
  // release refuses the whole store, rather than fail at the first record that it cannot read.
  Result<void> raise_format();
  // Call it once the database is open. check_in_place() then says whether the path still leads to that
  // database.
  Result<void> note_database();
  Result<void> check_in_place() const;

 private:
  Result<std::uint64_t> read_marker() const;
  Result<void> draft_marker() const;
  Result<void> install_marker() const;

  std::string path_;
  int descriptor_;
  // RocksDB keeps this file open, so no other gets its device and inode.
  std::string lock_path_;
  std::pair<std::uint64_t, std::uint64_t> lock_identity_;
  bool is_new_ = false;
  bool has_earlier_format_ = false;
};

// With its parents, each for its owner alone, and so that a power loss cannot take it.
Result<void> create_folder_durably(const std::string& path);
// Makes the folder's names as they are now outlast a power loss.
Result<void> sync_folder(const std::string& path);
// The name of something in the folder, unless it is empty.
Result<std::optional<std::string>> first_name_in(const std::string& path);

}  // namespace perdure
