#pragma once

#include <algorithm>

#include "journal/rocksdb/rocksdb_store.hpp"
#include "tests/journal/folder_image.hpp"
#include "tests/journal/run_author.hpp"
#include "tests/journal/watched_disk.hpp"

namespace perdure {

// A RocksDB store whose files a test can copy, change and put back.
class StoreOnDisk : public testing::Test {
 protected:
  // The error's message, or "".
  std::string reopen() {
    store.reset();
    auto opened = open_rocksdb_store(path, disk.env());
    if (!opened) return opened.error().message;
    store = *std::move(opened);
    return "";
  }

  FolderImage image() const { return image_of_folder(path); }

  void restore(const FolderImage& files) {
    store.reset();
    restore_folder(path, files);
  }

  static std::string& file_ending(FolderImage& files, std::string_view suffix) {
    const auto found =
        std::ranges::find_if(files, [&](const auto& file) { return file.first.ends_with(suffix); });
    PERDURE_CHECK(found != files.end());
    return found->second;
  }

  // The files as a crash would leave them after these commits. `starts` gets each one's offset in the log.
  FolderImage crash_after(const std::vector<std::string>& contents) {
    EXPECT_EQ(reopen(), "");
    FolderImage files = image();
    for (const std::string& content : contents) {
      starts.push_back(file_ending(files, ".log").size());
      EXPECT_EQ(commit_to(*store, {run.record(content)}), "a");
      files = image();
    }
    return files;
  }

  ScratchStorePath scratch;
  std::string path = scratch.path();
  WatchedDisk disk;
  std::unique_ptr<Store> store;
  RunAuthor run{"r1"};
  std::vector<std::size_t> starts;
};

}  // namespace perdure
