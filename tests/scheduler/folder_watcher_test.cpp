#include "scheduler/services/folder/folder_watcher.hpp"

#include <poll.h>

#include <condition_variable>
#include <deque>
#include <mutex>

#include "scheduler/services/folder/folder_events.hpp"
#include "tests/scheduler/folder_fixture.hpp"

namespace perdure {
namespace {

// Holds posted jobs until the test takes them.
class PostedJobs final : public EventLoop {
 public:
  Timestamp now() const override { return {}; }
  TimerId at(Timestamp /*due*/, Job /*job*/) override { return 1; }
  SteadyTime steady_now() const override { return {}; }
  TimerId after(Duration /*wait*/, Job /*job*/) override { return 1; }
  void cancel(TimerId /*timer*/) override {}
  void post(Job job) override {
    const std::scoped_lock lock(mutex_);
    jobs_.push_back(std::move(job));
    posted_.notify_one();
  }

  // Empty if none comes.
  Job take() {
    std::unique_lock lock(mutex_);
    if (!posted_.wait_for(lock, std::chrono::seconds(30), [&] { return !jobs_.empty(); })) return {};
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    return job;
  }

 private:
  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<Job> jobs_;
};

class WatchingAFolder : public DagFolderTest {
 protected:
  void start() {
    auto started =
        FolderWatcher::start(loop_, std::make_unique<FolderScanner>(at("dags"), std::set<std::string>()),
                             [this](const FolderChange& change) { last_ = summary(change); });
    ASSERT_TRUE(started);
    watcher_ = *std::move(started);
  }

  // A scan may fall between the steps of a change, so earlier reports are let pass.
  testing::AssertionResult reports(std::string_view expected) {
    while (const EventLoop::Job job = loop_.take()) {
      job();
      if (last_ == expected) return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "the last report was: " << last_;
  }

  std::string last_;
  PostedJobs loop_;
  std::unique_ptr<FolderWatcher> watcher_;
};

TEST_F(WatchingAFolder, HearsOfEditsInNewFoldersAndOfIncludes) {
  write("dags/a.yaml", "include: [../lib/models.yaml]\n" + std::string(kDag));
  start();
  EXPECT_EQ(last_, "!a.yaml");
  write("lib/models.yaml", kInclude);
  EXPECT_TRUE(reports("+a.yaml"));
  write("lib/models.yaml", "models: [");
  EXPECT_TRUE(reports("!a.yaml"));
  write("dags/new/deep/b.yaml", kDag);
  EXPECT_TRUE(reports("+new/deep/b.yaml"));
  write("dags/new/deep/b.yaml", kEditedDag);
  EXPECT_TRUE(reports("+new/deep/b.yaml"));
  std::filesystem::rename(at("dags/new"), at("away"));
  EXPECT_TRUE(reports("-new/deep/b.yaml"));
}

TEST_F(WatchingAFolder, FollowsAConfigMapUpdate) {
  write("dags/..1/a.yaml", kDag);
  link("dags/..data", "..1");
  link("dags/a.yaml", "..data/a.yaml");
  start();
  EXPECT_EQ(last_, "+a.yaml");
  write("dags/..2/a.yaml", kEditedDag);
  link("dags/..data", "..2");
  EXPECT_TRUE(reports("+a.yaml"));
}

TEST_F(WatchingAFolder, FollowsTheFolderWhenItIsReplaced) {
  start();
  std::filesystem::remove(at("dags"));
  EXPECT_TRUE(reports("fault"));
  write("dags/a.yaml", kDag);
  EXPECT_TRUE(reports("+a.yaml"));

  write("v1/dags/b.yaml", kDag);
  write("v2/dags/c.yaml", kDag);
  link("current", "v1");
  std::filesystem::rename(at("dags"), at("away"));
  link("dags", "current/dags");
  EXPECT_TRUE(reports("+b.yaml -a.yaml"));
  link("current", "v2");
  EXPECT_TRUE(reports("+c.yaml -b.yaml"));
}

TEST_F(WatchingAFolder, RescanFindsWhatWasNotHeardOf) {
  write("dags/a.yaml", kDag);
  write("unwatched/keep", "");
  std::filesystem::create_hard_link(at("dags/a.yaml"), at("unwatched/a.yaml"));
  start();
  write("unwatched/a.yaml", "tasks: [");
  watcher_->rescan();
  EXPECT_TRUE(reports("!a.yaml"));
}

TEST_F(WatchingAFolder, ReportsNothingOnceDestroyed) {
  start();
  write("dags/a.yaml", kDag);
  const EventLoop::Job job = loop_.take();
  ASSERT_TRUE(job);
  watcher_.reset();
  job();
  EXPECT_EQ(last_, "");
}

class FolderEventsTest : public DagFolderTest {
 protected:
  FolderEventsTest() {
    events_.begin_scan();
    FolderScanner(at("dags"), {}).scan(&events_);
    events_.end_scan();
  }

  bool calls_for_a_scan() {
    bool called = false;
    for (pollfd waiting{events_.descriptor(), POLLIN, 0}; ::poll(&waiting, 1, 0) > 0;) {
      called = events_.take_events() || called;
    }
    return called;
  }

  FolderEvents events_;
};

TEST_F(FolderEventsTest, UnrelatedFilesCallForNoScan) {
  EXPECT_TRUE(events_.complete());
  for (const char* name : {"dags/task.log", "dags/.a.yaml.swp", "dags/.perdure/x.json", "beside.yaml"}) {
    write(name, "text");
    EXPECT_FALSE(calls_for_a_scan()) << name;
  }
  write("dags/a.yaml", kDag);
  EXPECT_TRUE(calls_for_a_scan());
}

TEST_F(FolderEventsTest, LostEventsCallForAScan) {
  int queued = 0;
  std::ifstream("/proc/sys/fs/inotify/max_queued_events") >> queued;
  if (queued == 0 || queued > 100'000) GTEST_SKIP() << "the queue is too long to fill";
  write("dags/a.log", "");
  for (int i = 0; i <= queued / 4; ++i) {
    std::filesystem::rename(at("dags/a.log"), at("dags/b.log"));
    std::filesystem::rename(at("dags/b.log"), at("dags/a.log"));
  }
  EXPECT_TRUE(calls_for_a_scan());
}

}  // namespace
}  // namespace perdure
