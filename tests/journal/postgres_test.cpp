// What several members of one store on PostgreSQL can count on.

#include <condition_variable>
#include <mutex>
#include <thread>

#include "journal/postgres/schema.hpp"
#include "tests/journal/run_author.hpp"
#include "tests/journal/scratch_database.hpp"
#include "tests/support/values.hpp"

namespace perdure {
namespace {

class NoticeLog {
 public:
  explicit NoticeLog(Membership& member) : member_(member) {
    member_.listen([this](Notice notice) {
      const std::scoped_lock lock(mutex_);
      notices_.push_back(std::move(notice));
      arrived_.notify_all();
    });
  }
  NoticeLog(const NoticeLog&) = delete;
  NoticeLog& operator=(const NoticeLog&) = delete;
  ~NoticeLog() { member_.listen(nullptr); }

  // The texts of the topic, once there are that many.
  std::vector<std::string> await(std::string_view topic, std::size_t count = 1) {
    std::unique_lock lock(mutex_);
    std::vector<std::string> texts;
    EXPECT_TRUE(arrived_.wait_for(lock, std::chrono::seconds(60), [&] {
      texts.clear();
      for (const Notice& notice : notices_) {
        if (notice.topic == topic) texts.push_back(notice.text);
      }
      return texts.size() >= count;
    }));
    return texts;
  }

 private:
  Membership& member_;
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::vector<Notice> notices_;
};

class SharedPostgres : public testing::Test {
 protected:
  void SetUp() override {
    PERDURE_NEEDS_POSTGRES();
    database.emplace();
    one = database->open();
    two = database->open();
  }

  Membership& first() const { return *one->membership(); }
  Membership& second() const { return *two->membership(); }
  void expire(const Membership& member) const {
    database->run(fmt::format("UPDATE perdure.members SET expires_at = now() WHERE id = {}", member.id()));
  }
  std::string offered(const std::vector<std::string>& except = {}) const {
    const auto offers = second().offers(except, 10);
    std::string ids;
    for (const RunOffer& offer : *offers) ids += offer.run_id + " ";
    return ids;
  }
  static bool wish(Membership& member, std::uint64_t used, int age) {
    return *member.share({"pool/p", used, 0, SlotShare::Request{2, 0, Timestamp(Duration(age))}});
  }

  std::optional<ScratchDatabase> database;
  std::unique_ptr<Store> one;
  std::unique_ptr<Store> two;
  RunAuthor run{"r1"};
};

TEST_F(SharedPostgres, AnAppendIsFencedByAnotherMembersEpoch) {
  ASSERT_EQ(commit_to(*one, {run.record("first")}), "a");
  RunAuthor heir = run;
  ++heir.head.epoch;
  ASSERT_EQ(commit_to(*two, {Append{.run_id = "r1", .expected_sequence = 1, .head = heir.head}}), "a");

  EXPECT_EQ(commit_to(*one, {run.record("stale"), SetMetadata{"other", {}, "1"}}), "ra");
  EXPECT_EQ(commit_to(*two, {heir.record("heir"), RunAuthor("r1").record("anew")}), "ar");
  EXPECT_EQ(record_contents(one->read_all("r1")), "first heir ");
}

TEST_F(SharedPostgres, AMemberWhoseLeaseRanOutCommitsNothingAndLosesItsHolds) {
  ASSERT_EQ(*first().take("run/r1", 1), first().id());
  ASSERT_EQ(*first().take("schedules", 2), first().id());
  ASSERT_TRUE(wish(first(), 1, 0));
  ASSERT_EQ(commit_to(*one, {run.record("first")}), "a");
  EXPECT_EQ(*second().take("run/r1", 1), first().id());
  NoticeLog own(first());
  NoticeLog others(second());

  expire(first());

  EXPECT_TRUE(contains(commit_to(*one, {run.record("late")}), "lost its lease"));
  EXPECT_FALSE(first().has_lease());
  own.await(topics::kLost);
  others.await(topics::kGap);
  EXPECT_EQ(offered(), "r1 ");
  EXPECT_EQ(*second().take("schedules", 2), second().id());
  EXPECT_TRUE(second().slot_use()->empty());
  EXPECT_EQ(record_contents(two->read_all("r1")), "first ");
}

TEST_F(SharedPostgres, AMemberStopsIfTheDatabaseHasForgottenItsCommits) {
  ASSERT_EQ(commit_to(*one, {run.record("first")}), "a");
  database->run("UPDATE perdure.members SET commits = 0");

  EXPECT_TRUE(contains(commit_to(*one, {run.record("second")}), "has lost commits"));
}

TEST_F(SharedPostgres, OffersAreTakenOldestFirstAndALateEndingLeavesANewHoldAlone) {
  using enum SetLock::Change;
  for (const char* id : {"run/a", "run/b", "run/c", "run/d"}) ASSERT_EQ(*first().take(id, 1), first().id());
  ASSERT_EQ(*first().take("run/d", 2), first().id());

  ASSERT_EQ(commit_to(*one, {SetLock{"run/a", 1, kOffer, {"x", Timestamp(Duration(9))}},
                             SetLock{"run/b", 1, kOffer, {"y", Timestamp(Duration(5))}},
                             SetLock{"run/c", 1, kDrop}, SetLock{"run/d", 1, kLeave}}),
            "aaaa");

  EXPECT_EQ(offered(), "b a ");
  EXPECT_EQ(offered({"y"}), "a ");
  EXPECT_EQ(*second().holder("run/d"), first().id());
  one.reset();
  EXPECT_EQ(offered(), "d b a ");
}

TEST_F(SharedPostgres, AFreeSlotGoesToTheOldestWish) {
  EXPECT_TRUE(wish(first(), 0, 5));
  EXPECT_TRUE(wish(first(), 1, 6));
  EXPECT_FALSE(wish(second(), 0, 7));
  NoticeLog notices(second());

  EXPECT_FALSE(wish(first(), 1, 8));

  notices.await(topics::kSlots);
  EXPECT_TRUE(wish(second(), 0, 7));
  EXPECT_EQ(first().slot_use()->at("pool/p").used, 2U);
}

TEST_F(SharedPostgres, NoticesComeWholeAndInOrder) {
  NoticeLog notices(second());
  const std::vector<std::string> texts{"", "same", "same", std::string("\0 \xff\n", 4),
                                       std::string(100'000, 'x')};
  std::vector<Write> writes{Announce{first().id(), {"test", "not for it"}}};
  for (const std::string& text : texts)
    writes.emplace_back(Announce{writes.size() % 2 * second().id(), {"test", text}});

  ASSERT_TRUE(one->commit(writes));

  EXPECT_TRUE(notices.await("test", texts.size()) == texts);
}

TEST_F(SharedPostgres, ACommitFindsTheOthersWatches) {
  ASSERT_TRUE(first().watch("own", true));
  ASSERT_TRUE(second().watch("events/r1", true));
  ASSERT_TRUE(second().watch("gone", false));
  ASSERT_TRUE(second().unwatch("gone"));

  ASSERT_EQ(commit_to(*one, {run.record("first")}), "a");

  ASSERT_EQ(first().watches().size(), 1U);
  EXPECT_EQ(first().watches()[0].member, second().id());
  EXPECT_EQ(first().watches()[0].subject, "events/r1");
}

TEST_F(SharedPostgres, NoEditIsLostOrDoubledWhileConnectionsAreEnded) {
  const auto add = [](Store& store) {
    const EditMetadata longer{"n",
                              [](const std::optional<std::string>& text) { return text.value_or("") + "x"; }};
    for (int i = 0; i < 150; ++i) EXPECT_EQ(commit_to(store, {longer}), "a");
  };
  std::jthread meddler([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      database->run(
          "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND "
          "query LIKE '%begin_commit%' AND pid <> pg_backend_pid()");
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  });
  std::thread other(add, std::ref(*two));
  add(*one);
  other.join();

  EXPECT_EQ((*one->metadata("n"))->size(), 300U);
}

TEST_F(SharedPostgres, TheSchemaIsMigratedWholeOnceNobodyUsesItAndALaterOneIsRefused) {
  ASSERT_EQ(commit_to(*one, {run.record("first")}), "a");
  const PgLink link(database->url(), "db");
  const auto migrate = [&](std::vector<std::string_view> more) {
    std::vector<std::string_view> all = postgres_migrations();
    all.insert(all.end(), more.begin(), more.end());
    const auto migrated = migrate_postgres(link, all);
    return migrated ? "" : migrated.error().message;
  };
  constexpr std::string_view kNext = "ALTER TABLE perdure.runs ADD later int DEFAULT 7";

  EXPECT_TRUE(contains(migrate({kNext}), "stop every process"));
  one.reset();
  two.reset();
  EXPECT_TRUE(contains(migrate({kNext, "SELECT 1 / 0"}), "division by zero"));
  EXPECT_EQ(migrate({kNext}), "");

  EXPECT_EQ(database->run("SELECT later FROM perdure.runs").number(0, 0), 7U);
  EXPECT_TRUE(contains(open_postgres_store({database->url()}).error().message,
                       "has version 3, and this build's is 2"));
}

TEST_F(SharedPostgres, ASchemaOfVersion1IsRaisedOnceItsLastUserHasGone) {
  const ScratchDatabase old;
  const PgLink link(old.url(), "db");
  ASSERT_TRUE(migrate_postgres(link, {postgres_schema_1()}));
  old.run("INSERT INTO perdure.cells VALUES ('pool/p', '3')");
  old.run("INSERT INTO perdure.members (kind, name, expires_at) VALUES ('daemon', 'old', now() + '1 hour')");

  EXPECT_TRUE(contains(open_postgres_store({old.url()}).error().message, "stop every process"));
  EXPECT_TRUE(migrate_postgres(link, {postgres_schema_1()}));

  old.run("UPDATE perdure.members SET expires_at = now()");
  const auto store = open_postgres_store({old.url()});
  ASSERT_TRUE(store);
  EXPECT_EQ(*(*store)->metadata("pool/p"), "3");
  EXPECT_TRUE(contains(migrate_postgres(link, {postgres_schema_1()}).error().message,
                       "has version 2, and this build's is 1"));
}

TEST_F(SharedPostgres, SeveralCanCreateTheSchemaAtOnce) {
  const ScratchDatabase empty;
  std::vector<std::jthread> starters;
  starters.reserve(4);
  for (int i = 0; i < 4; ++i) starters.emplace_back([&] { EXPECT_TRUE(open_postgres_store({empty.url()})); });
}

}  // namespace
}  // namespace perdure
