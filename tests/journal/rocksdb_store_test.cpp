#include "journal/rocksdb/rocksdb_store.hpp"

#include <fcntl.h>
#include <rocksdb/perf_context.h>
#include <rocksdb/perf_level.h>

#include <filesystem>

#include "journal/rocksdb/batch_writer.hpp"
#include "tests/journal/store_on_disk.hpp"
#include "tests/support/values.hpp"

namespace perdure {
namespace {

class RocksDbFolder : public StoreOnDisk {
 protected:
  void commit_runs(std::size_t count, const std::function<Append(RunAuthor&)>& step) {
    while (runs.size() < count) runs.emplace_back(std::to_string(runs.size()));
    std::vector<Write> writes;
    writes.reserve(runs.size());
    for (RunAuthor& author : runs) writes.emplace_back(step(author));
    ASSERT_EQ(commit_to(*store, writes), std::string(count, 'a'));
  }

  // What RocksDB did on this thread meanwhile.
  static rocksdb::PerfContext work_of(const std::function<void()>& action) {
    rocksdb::SetPerfLevel(rocksdb::PerfLevel::kEnableCount);
    rocksdb::get_perf_context()->Reset();
    action();
    return *rocksdb::get_perf_context();
  }

  std::vector<RunAuthor> runs;
};

TEST_F(RocksDbFolder, ASecondOpenIsBusyAndTouchesNothing) {
  const FolderImage before = crash_after({"kept"});
  const auto second = open_rocksdb_store(path + "/../store/");
  ASSERT_FALSE(second);
  EXPECT_EQ(second.error().type, errors::kStoreBusy);
  EXPECT_TRUE(image() == before);
  EXPECT_EQ(commit_to(*store, {run.record("more")}), "a");
  ASSERT_EQ(reopen(), "");
  EXPECT_EQ(record_contents(store->read_all("r1")), "kept more ");
}

TEST_F(RocksDbFolder, OtherFoldersAreRefusedUntouched) {
  const std::vector<std::pair<FolderImage, const char*>> cases = {
      {{{"notes.txt", "mine"}}, R"(is not a Perdure store: it holds "notes.txt")"},
      {{{"CURRENT", "MANIFEST-000004\n"}}, "is not a Perdure store"},
      {{{"FORMAT", "A4"}}, "is not a Perdure store"},
      {{{"FORMAT", "perdure store format 3\n"}}, "has format 3, but this Perdure reads formats up to 2"},
  };
  for (const auto& [files, expected] : cases) {
    restore(files);
    EXPECT_TRUE(contains(reopen(), expected));
    EXPECT_EQ(image(), files);
  }
  path += "/FORMAT";
  EXPECT_TRUE(contains(reopen(), "Not a directory"));
}

TEST_F(RocksDbFolder, AnInterruptedCreationIsFinished) {
  restore({{"FORMAT.new", ""}, {"LOCK", ""}});
  ASSERT_EQ(reopen(), "");
  EXPECT_EQ(image().at("FORMAT"), "perdure store format 2\n");
}

TEST_F(RocksDbFolder, AnEarlierFormatIsRaisedByTheFirstWrite) {
  FolderImage files = crash_after({"kept"});
  files["FORMAT"] = "perdure store format 1\n";
  files["FORMAT.new"] = "perdure st";  // What a crash during an earlier try left.
  restore(files);
  ASSERT_EQ(reopen(), "");
  EXPECT_EQ(record_contents(store->read_all("r1")), "kept ");
  EXPECT_EQ(image().at("FORMAT"), "perdure store format 1\n");

  EXPECT_EQ(commit_to(*store, {run.record("more")}), "a");
  EXPECT_EQ(image().at("FORMAT"), "perdure store format 2\n");
  EXPECT_FALSE(image().contains("FORMAT.new"));
}

TEST_F(RocksDbFolder, NothingIsWrittenUnderAnEarlierFormatsMarker) {
  FolderImage files = crash_after({"kept"});
  files["FORMAT"] = "perdure store format 1\n";
  restore(files);
  ASSERT_EQ(reopen(), "");
  std::filesystem::create_directory(path + "/FORMAT.new");

  EXPECT_TRUE(contains(commit_to(*store, {run.record("more")}), "cannot write to the folder"));

  std::filesystem::remove(path + "/FORMAT.new");
  ASSERT_EQ(reopen(), "");
  EXPECT_EQ(record_contents(store->read_all("r1")), "kept ");
  EXPECT_EQ(image().at("FORMAT"), "perdure store format 1\n");
}

TEST_F(RocksDbFolder, AStoreThatLostAFileIsNotStartedAfresh) {
  FolderImage files = crash_after({"kept"});
  files.erase("CURRENT");
  restore(files);
  EXPECT_TRUE(contains(reopen(), "restore the data folder"));
  EXPECT_TRUE(image() == files);
}

TEST_F(RocksDbFolder, ACommitCostsOneSync) {
  ASSERT_EQ(reopen(), "");
  disk.syncs = 0;
  const Append first = run.record("");
  EXPECT_EQ(commit_to(*store, {first, run.record(""), SetMetadata{"c", {}, "1"}, PostMessage{"r1", ""}}),
            "aaaa");
  EXPECT_EQ(disk.syncs, 1);
  EXPECT_EQ(commit_to(*store, {first}), "r");
  EXPECT_EQ(disk.syncs, 1);
}

TEST_F(RocksDbFolder, AFailedSyncBlocksLaterCommits) {
  crash_after({"kept"});
  disk.fail_syncs = true;
  EXPECT_TRUE(contains(commit_to(*store, {run.record("unknown")}), "the disk is failing"));
  disk.fail_syncs = false;
  EXPECT_TRUE(contains(commit_to(*store, {SetMetadata{"later", {}, "1"}}), "the disk is failing"));
  EXPECT_EQ(record_contents(store->read_all("r1")), "kept ");

  ASSERT_EQ(reopen(), "");
  EXPECT_TRUE(record_contents(store->read_all("r1")).starts_with("kept "));
  EXPECT_TRUE(verify_chain("r1", *store->read_all("r1"), (*store->find("r1"))->head));
  EXPECT_EQ(commit_to(*store, {SetMetadata{"later", {}, "1"}}), "a");
}

TEST_F(RocksDbFolder, ManyShortCommandsLeaveFewFiles) {
  for (int command = 0; command < 120; ++command) {
    ASSERT_EQ(reopen(), "");
    if (command < 80) {
      ASSERT_EQ(commit_to(*store, {SetMetadata{std::to_string(command), {}, "1"}}), "a");
    }
    store.reset();
    ASSERT_LE(image().size(), 20U) << "after command " << command;
  }
  ASSERT_EQ(reopen(), "");
  EXPECT_EQ(store->metadata_under("")->size(), 80U);
}

TEST_F(RocksDbFolder, NoDescriptorIsLeftOpenForChildren) {
  crash_after({"one"});
  ASSERT_EQ(reopen(), "");
  int seen = 0;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code closed;
    const std::string target = std::filesystem::read_symlink(entry, closed);
    if (!target.starts_with(std::filesystem::canonical(path).string())) continue;
    ++seen;
    EXPECT_NE(::fcntl(std::stoi(entry.path().filename()), F_GETFD) & FD_CLOEXEC, 0) << target;
  }
  EXPECT_GE(seen, 4);
}

TEST_F(RocksDbFolder, ListingUnfinishedRunsPassesOverNoFinishedOne) {
  ASSERT_EQ(reopen(), "");
  commit_runs(1000, [](RunAuthor& author) { return author.enter(RunState::kWaiting, 1); });
  commit_runs(1000, [](RunAuthor& author) { return author.enter(RunState::kSuccess); });
  ASSERT_EQ(commit_to(*store, {RunAuthor("oldest", "refunds", 0).enter(RunState::kWaiting, 1)}), "a");
  ASSERT_EQ(reopen(), "");
  for (const RunFilter& filter :
       {RunFilter{.states = {RunState::kWaiting}}, RunFilter{.with_interrupts = true}, RunFilter{.limit = 1},
        RunFilter{.dag = "refunds", .states = {RunState::kWaiting}}}) {
    const auto work = work_of([&] { EXPECT_EQ(store->list(filter)->size(), 1U); });
    EXPECT_LE(work.internal_key_skipped_count + work.internal_delete_skipped_count, 10U);
    EXPECT_EQ(work.get_read_bytes, encode_summary_row(store->list(filter)->front()).size());
  }
}

TEST_F(RocksDbFolder, AppendsReadNothingUpToTheCachesBound) {
  ASSERT_EQ(reopen(), "");
  const auto step = [](RunAuthor& author) { return author.record(""); };
  const auto reads_for = [&](std::size_t count) {
    commit_runs(count, step);
    return work_of([&] { EXPECT_EQ(commit_to(*store, {step(runs[0])}), "a"); }).get_from_memtable_count;
  };
  EXPECT_EQ(reads_for(BatchWriter::kCachedRuns), 0U);
  EXPECT_GT(reads_for(BatchWriter::kCachedRuns + 1), 0U);
}

TEST_F(RocksDbFolder, ARecordTakesUnder130BytesBesideItsContent) {
  ASSERT_EQ(reopen(), "");
  for (int turn = 0; turn < 100; ++turn) {
    commit_runs(20, [](RunAuthor& author) { return author.record("", Channel::kSteps, 1); });
  }
  store.reset();
  std::size_t bytes = 0;
  for (const auto& [name, content] : image()) bytes += content.size();
  EXPECT_LT(bytes / 2000, 130U);
}

}  // namespace
}  // namespace perdure
