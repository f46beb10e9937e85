#include "journal/rocksdb/reclaim.hpp"

#include <rocksdb/env.h>
#include <rocksdb/listener.h>
#include <rocksdb/statistics.h>

#include <atomic>
#include <filesystem>
#include <random>

#include "engine/base/text.hpp"
#include "journal/erasure.hpp"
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

  ASSERT_EQ(reclaim_files(*db, {{"r", "s"}}).ToString(), "OK");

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
  ASSERT_TRUE(db->Put({}, "record", "purged").ok());

  EXPECT_EQ(reclaim_files(*db, {{"r", "s"}}).ToString(), "OK");
}

// Compression hides none of it.
std::string incompressible(std::size_t bytes, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<std::uint64_t> words(bytes / 8);
  std::ranges::generate(words, random);
  return {reinterpret_cast<const char*>(words.data()), bytes};
}

class Erasing : public StoreOnDisk {
 protected:
  void SetUp() override { ASSERT_EQ(reopen(), ""); }

  bool is_in_files(const std::string& text) const {
    return std::ranges::any_of(image(), [&](const auto& file) {
      return file.second.find(text.substr(16, 32)) != std::string::npos;
    });
  }

  const std::string secret = incompressible(64, 1);
};

TEST_F(Erasing, TakesRecordsMessagesAndTheNamedMetadataOutOfTheFiles) {
  const std::string mail = incompressible(64, 2);
  const std::string noted = incompressible(64, 3);
  ASSERT_EQ(
      commit_to(*store, {run.record(secret), PostMessage{"r1", mail}, SetMetadata{"note/r1/1", {}, noted}}),
      "aaa");
  ASSERT_EQ(reopen(), "");
  const Append end = run.enter(RunState::kSuccess);
  Append purge = run.purge();
  purge.purged_metadata = {"note/r1/"};
  ASSERT_EQ(commit_to(*store, {end, SetMetadata{"note/r1/1", noted, {}}, purge}), "aaa");
  ASSERT_EQ(reopen(), "");
  ASSERT_TRUE(is_in_files(secret) && is_in_files(mail) && is_in_files(noted));

  ASSERT_TRUE(store->reclaim());

  EXPECT_FALSE(is_in_files(secret) || is_in_files(mail) || is_in_files(noted));
}

TEST_F(Erasing, ACrashAfterAnyOfItsCommitsShowsNoContentAndIsMadeUpFor) {
  std::vector<Write> writes;
  for (std::size_t i = 0; i < 2 * kRecordsErasedPerCommit; ++i)
    writes.emplace_back(run.record(i % 999 == 0 ? secret : "x"));
  writes.emplace_back(run.enter(RunState::kSuccess));
  ASSERT_EQ(commit_to(*store, writes), std::string(writes.size(), 'a'));
  ASSERT_EQ(commit_to(*store, {run.purge()}), "a");
  std::vector<FolderImage> crashes{image()};
  disk.before_sync = [&] { crashes.push_back(image()); };
  ASSERT_TRUE(store->reclaim());
  disk.before_sync = nullptr;
  ASSERT_GE(crashes.size(), 5U);  // Three commits erase, and one ends the Erasure.

  for (const FolderImage& files : crashes) {
    restore(files);
    ASSERT_EQ(reopen(), "");
    EXPECT_EQ(std::ranges::count_if(*store->read_all("r1"),
                                    [](const auto& each) { return each.content.has_value(); }),
              1);
    ASSERT_TRUE(store->reclaim());
    EXPECT_FALSE(is_in_files(secret));
  }
}

TEST_F(Erasing, WhatFormat1LeftInTheFilesGoesToo) {
  ASSERT_EQ(commit_to(*store, {SetMetadata{"any", {}, secret}}), "a");
  ASSERT_EQ(reopen(), "");
  ASSERT_EQ(commit_to(*store, {SetMetadata{"any", secret, {}},
                               SetMetadata{std::string(kUnreclaimedKey), {}, "true"}}),
            "aa");

  ASSERT_TRUE(store->reclaim());

  EXPECT_FALSE(is_in_files(secret));
  EXPECT_TRUE(store->metadata_under("")->empty());
}

TEST(Reclaim, TheOldestKeyIsReclaimedWithoutRewritingTheTablesAfterIt) {
  const ScratchStorePath scratch;
  rocksdb::Options options = tuned_options();
  constexpr std::uint64_t kSmaller = 64;  // The store's shape, at a size that is quick to write.
  options.write_buffer_size /= kSmaller;
  options.max_bytes_for_level_base /= kSmaller;
  options.target_file_size_base /= kSmaller;
  options.max_compaction_bytes /= kSmaller;
  options.statistics = rocksdb::CreateDBStatistics();
  const auto db = create_plain_database(scratch.path(), options);
  ASSERT_TRUE(db);
  constexpr std::size_t kKeys = 2000;
  constexpr std::size_t kValueBytes = 8192;
  const auto key = [](std::size_t number) { return "r" + std::to_string(10'000 + number); };
  for (std::size_t number = 0; number < kKeys; ++number)
    ASSERT_TRUE(db->Put({}, key(number), incompressible(kValueBytes, number)).ok());
  ASSERT_TRUE(db->Flush({}).ok());
  for (std::uint64_t pending = 1; pending > 0;) {  // So that only the reclaiming is counted.
    ASSERT_TRUE(db->PauseBackgroundWork().ok());
    ASSERT_TRUE(db->GetIntProperty(rocksdb::DB::Properties::kCompactionPending, &pending));
    ASSERT_TRUE(db->ContinueBackgroundWork().ok());
  }
  ASSERT_TRUE(db->Put({}, key(0), "purged").ok() && db->Put({}, key(kKeys), "newest").ok());
  const std::uint64_t before = options.statistics->getTickerCount(rocksdb::COMPACT_WRITE_BYTES);

  ASSERT_EQ(reclaim_files(*db, {{key(0), key(1)}}).ToString(), "OK");

  EXPECT_LT(options.statistics->getTickerCount(rocksdb::COMPACT_WRITE_BYTES) - before,
            kKeys * kValueBytes / 4);
  const std::string old_value = incompressible(kValueBytes, 0).substr(100, 32);
  ASSERT_TRUE(db->PauseBackgroundWork().ok());
  for (const auto& [name, bytes] : image_of_folder(scratch.path()))
    EXPECT_EQ(bytes.find(old_value), std::string::npos) << name;
}

using MissingFolder = Erasing;

TEST_F(MissingFolder, NothingIsCommittedOnceItIsDeletedOrEmptied) {
  for (const bool stays_empty : {false, true}) {
    ASSERT_EQ(reopen(), "");
    ASSERT_TRUE(store->check_in_place());
    disk.before_sync = [&] {
      std::filesystem::remove_all(path);
      if (stays_empty) std::filesystem::create_directory(path);
    };

    EXPECT_TRUE(
        contains(commit_to(*store, {SetMetadata{"a", {}, "1"}}), "was deleted or moved while it was open"));
    EXPECT_FALSE(store->check_in_place());
    disk.before_sync = nullptr;
  }
}

TEST_F(MissingFolder, AStoreThatTookItsPlaceIsLeftUntouched) {
  for (int table = 0; table < 3; ++table) {
    ASSERT_EQ(commit_to(*store, {run.record("kept")}), "a");
    ASSERT_EQ(reopen(), "");
  }
  const FolderImage other = image();
  restore({});
  ASSERT_EQ(reopen(), "");
  ASSERT_EQ(commit_to(*store, {SetMetadata{"unflushed", {}, "1"}}), "a");
  restore_folder(path, other);

  EXPECT_TRUE(contains(commit_to(*store, {SetMetadata{"a", {}, "1"}}), "was replaced while it was open"));
  store.reset();

  EXPECT_TRUE(image() == other);
}

}  // namespace
}  // namespace perdure
