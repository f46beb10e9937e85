#include "journal/rocksdb/reclaim.hpp"

#include <rocksdb/env.h>
#include <rocksdb/listener.h>

#include <atomic>
#include <filesystem>

#include "journal/rocksdb/tuning.hpp"
#include "tests/journal/store_on_disk.hpp"

namespace perdure {
namespace {

std::unique_ptr<rocksdb::DB> create_plain_database(const std::string& path, rocksdb::Options options) {
  std::filesystem::create_directories(path);
  options.create_if_missing = true;
  rocksdb::DB* opened = nullptr;
  EXPECT_EQ(rocksdb::DB::Open(options, path, &opened).ToString(), "OK");
  return std::unique_ptr<rocksdb::DB>(opened);
}

void move_tables_down(rocksdb::DB& db, int from, int to) {
  std::vector<rocksdb::LiveFileMetaData> tables;
  db.GetLiveFilesMetaData(&tables);
  std::vector<std::string> names;
  for (const rocksdb::LiveFileMetaData& table : tables) {
    if (table.level == from) names.push_back(table.name);
  }
  rocksdb::CompactionOptions readable;
  readable.compression = rocksdb::kNoCompression;
  EXPECT_EQ(db.CompactFiles(readable, names, to).ToString(), "OK");
}

// Does what RocksDB's own compaction may do while a manual one is on its way down.
class SinksTheBottomLevel final : public rocksdb::EventListener {
 public:
  void OnCompactionCompleted(rocksdb::DB* db, const rocksdb::CompactionJobInfo& /*job*/) override {
    if (is_armed.exchange(false)) move_tables_down(*db, 2, 3);
  }

  std::atomic<bool> is_armed = false;
};

TEST(Reclaim, ATableThatSinksBelowTheCompactionIsRewrittenToo) {
  const ScratchStorePath scratch;
  const auto sinker = std::make_shared<SinksTheBottomLevel>();
  rocksdb::Options options = tuned_options();
  options.listeners.push_back(sinker);
  const auto db = create_plain_database(scratch.path(), options);
  ASSERT_TRUE(db);
  const auto is_on_disk = [&] {
    return std::ranges::any_of(image_of_folder(scratch.path()), [](const auto& file) {
      return file.second.find("to be forgotten") != std::string::npos;
    });
  };
  ASSERT_TRUE(db->Put({}, "record", "to be forgotten").ok() && db->Flush({}).ok());
  move_tables_down(*db, 0, 2);
  ASSERT_TRUE(db->Put({}, "record", "purged").ok() && is_on_disk());
  sinker->is_armed = true;

  ASSERT_EQ(reclaim_files(*db).ToString(), "OK");

  EXPECT_FALSE(sinker->is_armed);
  EXPECT_FALSE(is_on_disk());
}

// A disk that is full until the first compaction has ended, which it does only once the room was asked for.
class CrowdedDisk final : public rocksdb::EnvWrapper {
 public:
  CrowdedDisk() : EnvWrapper(rocksdb::Env::Default()) {}

  rocksdb::Status GetFreeSpace(const std::string& /*path*/, std::uint64_t* free) override {
    *free = is_full ? 0 : UINT64_MAX;
    was_asked = true;
    was_asked.notify_all();
    return rocksdb::Status::OK();
  }

  std::atomic<bool> is_full = true;
  std::atomic<bool> was_asked = false;
};

class CrowdsTheDisk final : public rocksdb::EventListener {
 public:
  explicit CrowdsTheDisk(CrowdedDisk& disk) : disk_(disk) {}

  void OnCompactionCompleted(rocksdb::DB* /*db*/, const rocksdb::CompactionJobInfo& /*job*/) override {
    is_ending = true;
    is_ending.notify_all();
    disk_.was_asked.wait(false);
    disk_.is_full = false;
  }

  std::atomic<bool> is_ending = false;

 private:
  CrowdedDisk& disk_;
};

TEST(Reclaim, RoomThatACompactionIsAboutToFreeIsWaitedFor) {
  const ScratchStorePath scratch;
  CrowdedDisk disk;
  const auto compaction = std::make_shared<CrowdsTheDisk>(disk);
  rocksdb::Options options = tuned_options();
  options.env = &disk;
  options.listeners.push_back(compaction);
  const auto db = create_plain_database(scratch.path(), options);
  ASSERT_TRUE(db);
  for (int table = 0; table < options.level0_file_num_compaction_trigger; ++table) {
    ASSERT_TRUE(db->Put({}, "record", "value").ok() && db->Flush({}).ok());
  }
  compaction->is_ending.wait(false);

  EXPECT_EQ(reclaim_files(*db).ToString(), "OK");
}

}  // namespace
}  // namespace perdure
