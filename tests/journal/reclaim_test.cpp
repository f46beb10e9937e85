#include "journal/rocksdb/reclaim.hpp"

#include <rocksdb/listener.h>

#include <atomic>
#include <filesystem>

#include "journal/rocksdb/tuning.hpp"
#include "tests/journal/store_on_disk.hpp"

namespace perdure {
namespace {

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
  std::filesystem::create_directories(scratch.path());
  rocksdb::Options options = tuned_options();
  options.create_if_missing = true;
  options.listeners.push_back(sinker);
  rocksdb::DB* opened = nullptr;
  ASSERT_EQ(rocksdb::DB::Open(options, scratch.path(), &opened).ToString(), "OK");
  const std::unique_ptr<rocksdb::DB> db(opened);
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

}  // namespace
}  // namespace perdure
