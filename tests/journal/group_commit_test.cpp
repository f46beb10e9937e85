#include "journal/group_commit.hpp"

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>

#include "journal/rocksdb/rocksdb_store.hpp"
#include "tests/journal/run_author.hpp"
#include "tests/journal/watched_disk.hpp"

namespace perdure {
namespace {

// The test's thread plays the event loop, over a real store.
class GroupCommits : public testing::Test {
 protected:
  GroupCommits() { disk.syncs = 0; }

  // Notes "a" if the write is applied, "r" if it is refused and "!" if it fails.
  void set(const std::string& name, std::size_t bytes = 0) {
    ++expected;
    committer->submit(SetMetadata{name, std::nullopt, std::string(bytes, 'x')},
                      [this](Result<WriteOutcome> outcome) {
                        if (outcome) {
                          heard += *outcome == WriteOutcome::kApplied ? 'a' : 'r';
                        } else {
                          heard += '!';
                        }
                      });
  }

  // Notes "|", or "#" if it fails.
  void barrier() {
    ++expected;
    committer->barrier([this](const Result<void>& result) { heard += result ? '|' : '#'; });
  }

  void run_one_job() {
    std::unique_lock lock(mutex);
    posted.wait(lock, [this] { return !jobs.empty(); });
    const std::function<void()> job = std::move(jobs.front());
    jobs.pop_front();
    lock.unlock();
    job();
  }

  std::string settle() {
    while (heard.size() < expected) run_one_job();
    return heard;
  }

  // Keeps the journal thread inside the sync of one write until `release` is set.
  void hold_journal_thread() {
    disk.before_sync = [this] {
      if (disk.syncs > 0) return;
      held.set_value();
      release.get_future().wait();
    };
    set("held");
    run_one_job();
    held.get_future().wait();
  }

  std::promise<void> held;
  std::promise<void> release;
  std::mutex mutex;
  std::condition_variable posted;
  std::deque<std::function<void()>> jobs;
  std::string heard;
  std::size_t expected = 0;
  ScratchStorePath scratch;
  WatchedDisk disk;
  std::unique_ptr<Store> store = *open_rocksdb_store(scratch.path(), disk.env());
  std::unique_ptr<GroupCommit> committer =
      std::make_unique<GroupCommit>(*store, [this](std::function<void()> job) {
        const std::scoped_lock lock(mutex);
        jobs.push_back(std::move(job));
        posted.notify_one();
      });
};

TEST_F(GroupCommits, TheWritesOfOneJobShareASyncAndReportInOrder) {
  barrier();
  set("one");
  set("one");
  barrier();
  set("two");
  EXPECT_EQ(heard, "");
  run_one_job();  // Hands the writes over.
  run_one_job();  // Reports the whole batch.
  EXPECT_EQ(heard, "|ar|a");
  EXPECT_EQ(disk.syncs, 1);
  EXPECT_EQ(committer->syncs(), 1U);
  EXPECT_EQ(committer->writes(), 3U);
}

TEST_F(GroupCommits, ABarrierAloneCostsNoSync) {
  barrier();
  EXPECT_EQ(heard, "");
  EXPECT_EQ(settle(), "|");
  EXPECT_EQ(disk.syncs, 0);
}

TEST_F(GroupCommits, WhatArrivesDuringASyncGoesInTheNext) {
  hold_journal_thread();
  barrier();
  for (int job = 0; job < 5; ++job) {
    set(std::to_string(job));
    run_one_job();
  }
  EXPECT_EQ(heard, "");
  release.set_value();
  EXPECT_EQ(settle(), "a|aaaaa");
  EXPECT_EQ(disk.syncs, 2);
}

TEST_F(GroupCommits, ABatchStopsGrowingAtItsBounds) {
  hold_journal_thread();
  int name = 0;
  for (const std::size_t bytes : {GroupCommit::kBatchBytes - 1, std::size_t{1}}) {
    set(std::to_string(++name), bytes);
    run_one_job();
  }
  for (const std::size_t writes :
       {GroupCommit::kBatchWrites - 1, std::size_t{1}, GroupCommit::kBatchWrites + 1}) {
    for (std::size_t i = 0; i < writes; ++i) set(std::to_string(++name));
    run_one_job();
  }
  release.set_value();
  for (const std::size_t batch :
       {std::size_t{1}, std::size_t{2}, GroupCommit::kBatchWrites, GroupCommit::kBatchWrites + 1}) {
    heard.clear();
    run_one_job();
    ASSERT_EQ(heard.size(), batch);
  }
}

TEST_F(GroupCommits, AfterAFailedSyncEverythingFails) {
  set("kept");
  settle();
  disk.fail_syncs = true;
  barrier();
  set("unknown");
  barrier();
  settle();
  disk.fail_syncs = false;
  set("later");
  barrier();
  EXPECT_EQ(settle(), "a|!#!#");
}

TEST_F(GroupCommits, DestructionFinishesTheWritesAndLeavesHarmlessJobs) {
  set("handed over");
  run_one_job();
  set("gathered");
  committer.reset();
  EXPECT_EQ(store->metadata_under("")->size(), 2U);
  while (!jobs.empty()) run_one_job();
  EXPECT_EQ(heard, "");
}

TEST_F(GroupCommits, ACallbackMaySubmitAndDestroy) {
  committer->submit(SetMetadata{"first", std::nullopt, ""}, [this](const Result<WriteOutcome>&) {
    set("from the callback");
    committer.reset();
  });
  set("second");
  while (committer) run_one_job();
  EXPECT_EQ(store->metadata_under("")->size(), 3U);
  EXPECT_EQ(heard, "");
}

TEST_F(GroupCommits, AWriteThatIsMadeLaterKeepsItsPlaceAndIsMadeOffTheLoop) {
  hold_journal_thread();
  set("first");
  run_one_job();
  std::thread::id maker = std::this_thread::get_id();
  for (const char* name : {"first", "second"}) {
    ++expected;
    committer->make_and_submit(
        [&maker, name] {
          maker = std::this_thread::get_id();
          return SetMetadata{name, std::nullopt, "x"};
        },
        [this](Result<WriteOutcome> outcome) { heard += *outcome == WriteOutcome::kApplied ? 'A' : 'R'; });
  }
  set("second");
  run_one_job();
  release.set_value();
  EXPECT_EQ(settle(), "aaRAr");
  EXPECT_NE(maker, std::this_thread::get_id());
}

}  // namespace
}  // namespace perdure
