// What every Store must do. A new kind of store joins with one more line at the end.

#include <algorithm>
#include <atomic>
#include <functional>
#include <random>
#include <thread>

#include "journal/erasure.hpp"
#include "journal/memory/memory_store.hpp"
#include "journal/rocksdb/copy.hpp"
#include "journal/rocksdb/rocksdb_store.hpp"
#include "tests/journal/run_author.hpp"
#include "tests/journal/scratch_database.hpp"
#include "tests/support/values.hpp"

namespace perdure {
namespace {

struct StoreKind {
  std::string name;
  std::function<std::unique_ptr<Store>(const std::string& scratch_path)> open;  // Empty for PostgreSQL.
  bool reopens = false;  // Between any two commits, so that no cache can stand in for what is stored.
};

void PrintTo(const StoreKind& kind, std::ostream* out) { *out << kind.name; }

class StoreContract : public testing::TestWithParam<StoreKind> {
 protected:
  void SetUp() override {
    if (!GetParam().open) {
      PERDURE_NEEDS_POSTGRES();
      database.emplace();
    }
    open();
  }

  void open() { store = database ? database->open() : GetParam().open(scratch.path()); }

  std::string commit(const std::vector<Write>& writes) {
    std::string outcomes = commit_to(*store, writes);
    if (GetParam().reopens) {
      store.reset();
      open();
    }
    return outcomes;
  }

  std::string listed(const RunFilter& filter) const {
    const auto summaries = store->list(filter);
    std::string ids;
    for (const RunSummary& summary : *summaries) ids += summary.id + " ";
    return ids;
  }

  std::string messages(std::string_view run_id) const {
    const auto mailbox = store->mailbox(run_id);
    std::string text;
    for (const Message& message : *mailbox) text += std::to_string(message.number) + message.body + " ";
    return text;
  }

  ScratchStorePath scratch;
  std::optional<ScratchDatabase> database;
  std::unique_ptr<Store> store;
  RunAuthor run{"r1"};
};

TEST_P(StoreContract, AnUnknownRunHasNothing) {
  EXPECT_FALSE(store->find("r1")->has_value());
  EXPECT_EQ(record_contents(store->read_all("r1")), "");
  EXPECT_EQ(record_contents(store->read("r1", Channel::kState, kWholeRun, 0)), "");
  EXPECT_EQ(messages("r1") + listed({}), "");
  EXPECT_TRUE(store->count(std::nullopt)->empty());
  EXPECT_EQ(commit({PostMessage{"r1", "x"}, TakeMessages{"r1", 1}}), "rr");
  EXPECT_EQ(commit({}), "");
}

TEST_P(StoreContract, APurgeTakesEveryEarlierContentAndKeepsTheChain) {
  RunAuthor other("r2", "refunds", 2);
  EXPECT_EQ(commit({run.record("first"), run.record("step", Channel::kSteps, 1), PostMessage{"r1", "x"},
                    other.enter(RunState::kSuccess)}),
            "aaaa");
  EXPECT_EQ(commit({run.record("log", Channel::kLog, 1), run.enter(RunState::kSuccess), run.purge()}), "aaa");
  EXPECT_EQ(record_contents(store->read_all("r1")), "(purged) (purged) (purged) (purged) purge ");
  EXPECT_EQ(record_contents(store->read("r1", Channel::kSteps, 1, 0)), "(purged) ");
  ASSERT_TRUE(store->reclaim());

  EXPECT_TRUE(store->metadata_under("")->empty());
  const Trail trail = **store->read_trail("r1");
  EXPECT_EQ(record_contents(trail.records), "(purged) (purged) (purged) (purged) purge ");
  EXPECT_TRUE(verify_chain("r1", trail.records, trail.run.head));
  EXPECT_TRUE(trail.run.summary == run.summary);
  EXPECT_EQ(messages("r1"), "");
  EXPECT_EQ(record_contents(store->read_all("r2")), "success ");
  EXPECT_EQ(listed({}), "r2 r1 ");
  EXPECT_EQ(listed({.dag = "refunds", .states = {RunState::kSuccess}, .without_purged = true}), "r2 ");
  EXPECT_EQ(store->count("refunds")->at(RunState::kSuccess), 2U);
}

TEST_P(StoreContract, RunsOfAnySizeAreErasedWhole) {
  const std::vector<std::size_t> sizes{1, 2, kRecordsErasedPerCommit + 7, 3};
  std::vector<Write> writes;
  for (std::size_t number = 0; number < sizes.size(); ++number) {
    RunAuthor author("r" + std::to_string(number));
    for (std::size_t i = 0; i < sizes[number]; ++i)
      writes.emplace_back(author.record("x", static_cast<Channel>(i % 3), static_cast<TaskNumber>(i % 5)));
    writes.emplace_back(author.enter(RunState::kSuccess));
    writes.emplace_back(author.purge());
  }
  ASSERT_EQ(commit(writes), std::string(writes.size(), 'a'));

  ASSERT_TRUE(store->reclaim());

  ASSERT_TRUE(store->metadata_under("")->empty());  // So the reads hide nothing.
  for (std::size_t number = 0; number < sizes.size(); ++number) {
    const auto records = *store->read_all("r" + std::to_string(number));
    EXPECT_EQ(records.size(), sizes[number] + 2);
    EXPECT_EQ(std::ranges::count_if(records, [](const auto& record) { return record.content.has_value(); }),
              1);
    EXPECT_TRUE(records.back().content);
  }
}

TEST_P(StoreContract, OnlyAnEndedRunIsPurgedAndThenItsIdStaysTaken) {
  EXPECT_EQ(commit({run.enter(RunState::kWaiting)}), "a");
  EXPECT_EQ(commit({RunAuthor(run).purge()}), "r");
  EXPECT_EQ(commit({run.enter(RunState::kFailed, 1)}), "a");
  EXPECT_EQ(commit({RunAuthor(run).purge()}), "r");
  EXPECT_EQ(commit({run.enter(RunState::kFailed), run.purge()}), "aa");
  EXPECT_EQ(commit({run.record("more"), PostMessage{"r1", "x"}, RunAuthor("r1").record("anew")}), "rrr");
}

TEST_P(StoreContract, RecordsAndSummariesComeBackExactly) {
  run.summary.details = std::string("{\0\xff}", 4);
  run.head.epoch = UINT64_MAX;
  Append append = run.enter(RunState::kWaiting, 70'000);
  for (const std::string& content : {std::string(), std::string("\0\xff", 2), std::string(100'000, 'x')}) {
    append.records.push_back(
        seal(run.head, Timestamp(Duration(-9)), "zoë", Channel::kLog, UINT32_MAX, content));
  }
  append.records[2].content.reset();
  append.head = run.head;
  ASSERT_EQ(commit({append}), "a");

  const StoredRun found = **store->find("r1");
  EXPECT_EQ(found.summary, run.summary);
  EXPECT_EQ(found.head, run.head);
  EXPECT_TRUE(*store->read_all("r1") == append.records);
  EXPECT_TRUE(verify_chain("r1", *store->read_all("r1"), found.head));
}

TEST_P(StoreContract, ARunIsCreatedOnce) {
  RunAuthor rival("r1");
  const Append late = rival.record("rival");
  // The rival's second append expects the right sequence, but of another chain.
  EXPECT_EQ(commit({run.record("first"), late, rival.record("more"), run.record("second")}), "arra");
  EXPECT_EQ(commit({late}), "r");
  EXPECT_EQ(record_contents(store->read_all("r1")), "first second ");
}

TEST_P(StoreContract, ARunIsNotCreatedWithoutASummaryOrARecord) {
  const Append empty{.run_id = "r1", .head = run.head, .summary = run.summary};
  Append bare = run.record("first");
  bare.summary.reset();
  EXPECT_EQ(commit({empty, bare, run.record("second")}), "rrr");
  EXPECT_FALSE(store->find("r1")->has_value());
}

TEST_P(StoreContract, AnAppendThatDoesNotFitChangesNothing) {
  ASSERT_EQ(commit({run.record("first")}), "a");
  const Append good = run.enter(RunState::kRunning);
  const std::vector<std::function<void(Append&)>> faults = {
      [](Append& append) { append.expected_sequence = 0; },
      [](Append& append) { append.expected_sequence = 2; },
      [](Append& append) { append.head.sequence = 3; },
      [](Append& append) { append.records[0].envelope.sequence = 3; },
      [](Append& append) { append.records[0].envelope.epoch = 1; },
      [](Append& append) { ++append.records[0].envelope.previous[0]; },
      [](Append& append) { append.summary->id = "r2"; },
      [](Append& append) { append.summary->dag = "other"; },
      [](Append& append) { append.summary->created_at += Duration(1); },
  };
  for (const auto& fault : faults) {
    Append bad = good;
    fault(bad);
    EXPECT_EQ(commit({bad}), "r");
  }
  EXPECT_EQ(listed({.states = {RunState::kQueued}}), "r1 ");
  EXPECT_EQ(commit({good, good}), "ar");
  EXPECT_EQ(record_contents(store->read_all("r1")), "first running ");
}

TEST_P(StoreContract, AHigherEpochFencesTheEarlierOwner) {
  ASSERT_EQ(commit({run.record("first")}), "a");
  RunAuthor heir = run;
  heir.head.epoch = 1;
  EXPECT_EQ(commit({Append{.run_id = "r1", .expected_sequence = 1, .head = heir.head}}), "a");
  EXPECT_EQ(commit({run.record("stale"), heir.record("heir")}), "ra");
  EXPECT_EQ(record_contents(store->read_all("r1")), "first heir ");
  EXPECT_TRUE(verify_chain("r1", *store->read_all("r1"), (*store->find("r1"))->head));
}

TEST_P(StoreContract, ChannelsAndTasksAreReadApart) {
  RunAuthor neighbour("r10");
  ASSERT_EQ(
      commit({run.record("s1"), run.record("a1", Channel::kSteps, 1), run.record("s2", Channel::kState, 2),
              neighbour.record("other", Channel::kSteps, 1), run.record("b1", Channel::kSteps, 256),
              run.record("log", Channel::kLog, 1), run.record("s3", Channel::kState, 1)}),
      "aaaaaaa");
  ASSERT_EQ(commit({run.record("a2", Channel::kSteps, 1)}), "a");
  EXPECT_EQ(record_contents(store->read("r1", Channel::kState, 9, 0)), "s1 s2 s3 ");
  EXPECT_EQ(record_contents(store->read("r1", Channel::kSteps, 1, 1)), "a1 a2 ");
  EXPECT_EQ(record_contents(store->read("r1", Channel::kSteps, 1, 2)), "a2 ");
  EXPECT_EQ(record_contents(store->read("r1", Channel::kSteps, 1, UINT64_MAX)), "");
  EXPECT_EQ(record_contents(store->read("r1", Channel::kSteps, 256, 0)), "b1 ");
  EXPECT_EQ(record_contents(store->read("r1", Channel::kLog, 1, 0)), "log ");
  EXPECT_EQ(record_contents(store->read("r1", Channel::kLog, 2, 0)), "");
  EXPECT_EQ(record_contents(store->read_all("r1")), "s1 a1 s2 b1 log s3 a2 ");
}

TEST_P(StoreContract, ALongRunStaysInSequence) {
  std::vector<Write> writes;
  std::string expected;
  for (int i = 0; i < 600; ++i) {
    writes.emplace_back(run.record(std::to_string(i)));
    if (i >= 250) expected += std::to_string(i) + " ";
  }
  ASSERT_EQ(commit(writes), std::string(600, 'a'));
  EXPECT_EQ(record_contents(store->read("r1", Channel::kState, kWholeRun, 250)), expected);
}

TEST_P(StoreContract, ReadsRefuseChangedContentAndNewerFormats) {
  Append changed = run.record("100");
  changed.records[0].content->bytes = "900";
  Append newer = RunAuthor("r2").record("?");
  newer.records[0].envelope.version = kFormatVersion + 1;
  ASSERT_EQ(commit({changed, newer}), "aa");
  for (const auto& [id, expected] : {std::pair("r1", "does not match its digest"), {"r2", "has format 3"}}) {
    EXPECT_TRUE(contains(record_contents(store->read_all(id)), expected));
    EXPECT_TRUE(contains(record_contents(store->read(id, Channel::kState, kWholeRun, 0)), expected));
  }
}

TEST_P(StoreContract, PagesRunNewestFirstAcrossStates) {
  ASSERT_EQ(commit({RunAuthor("old", "d", -5).enter(RunState::kFailed), RunAuthor("b", "d", 7).record(""),
                    RunAuthor("ab", "d", 7).enter(RunState::kSuccess), RunAuthor("a", "d", 7).record(""),
                    RunAuthor("new", "d", 256).enter(RunState::kRunning)}),
            "aaaaa");
  const Timestamp seven{Duration(7)};
  EXPECT_EQ(listed({}), "new b ab a old ");
  EXPECT_EQ(listed({.limit = 0}), "");
  EXPECT_EQ(listed({.limit = 2}), "new b ");
  EXPECT_EQ(listed({.after = std::pair(seven, "b"), .limit = 2}), "ab a ");
  EXPECT_EQ(listed({.since = seven}), "new b ab a ");
  EXPECT_EQ(listed({.states = {RunState::kQueued, RunState::kQueued}}), "b a ");
}

bool passes_filter(const RunSummary& summary, const RunFilter& filter) {
  return (!filter.dag || summary.dag == *filter.dag) &&
         (filter.states.empty() || std::ranges::count(filter.states, summary.state) > 0) &&
         (!filter.since || summary.created_at >= *filter.since) &&
         (!filter.with_interrupts || summary.open_interrupts > 0) &&
         (!filter.after || std::pair(summary.created_at, summary.id) < *filter.after);
}

// Forty runs that change at random, and what a scan over them finds.
struct RandomRuns {
  explicit RandomRuns(unsigned seed) : random(seed) {
    for (int i = 49; i >= 10; --i) authors.emplace_back(std::to_string(i), dag(), i / 4);
  }

  std::uint32_t below(std::uint32_t bound) { return static_cast<std::uint32_t>(random() % bound); }
  std::string dag() { return std::string(below(3), 'd'); }
  RunState state() { return static_cast<RunState>(below(6)); }

  std::vector<Write> changes() {
    std::vector<Write> writes;
    while (writes.size() < 60) writes.emplace_back(authors[below(40)].enter(state(), below(3)));
    return writes;
  }

  RunFilter filter() {
    RunFilter made{.with_interrupts = below(2) == 0, .limit = 1 + below(20)};
    if (below(2) == 0) made.dag = dag();
    while (below(2) == 0) made.states.push_back(state());
    if (below(3) == 0) made.since = Timestamp(Duration(below(14)));
    if (below(3) == 0) made.after = {Timestamp(Duration(below(14))), std::to_string(10 + below(40))};
    return made;
  }

  std::vector<RunSummary> scan(const RunFilter& wanted) const {
    std::vector<RunSummary> found;
    for (const RunAuthor& author : authors) {
      if (author.head.sequence > 0 && found.size() < wanted.limit && passes_filter(author.summary, wanted)) {
        found.push_back(author.summary);
      }
    }
    return found;
  }

  std::mt19937 random;
  std::vector<RunAuthor> authors;  // Newest first.
};

TEST_P(StoreContract, ListsAndCountsAgreeWithAScanAsRunsChange) {
  RandomRuns runs(1);
  for (int round = 0; round < 25; ++round) {
    ASSERT_EQ(commit(runs.changes()), std::string(60, 'a'));
    for (int query = 0; query < 20; ++query) {
      const RunFilter filter = runs.filter();
      ASSERT_EQ(*store->list(filter), runs.scan(filter));
      std::map<RunState, std::uint64_t> counts;
      for (const RunSummary& summary : runs.scan({.dag = filter.dag})) ++counts[summary.state];
      ASSERT_EQ(*store->count(filter.dag), counts);
    }
  }
}

TEST_P(StoreContract, MetadataComparesAndSets) {
  EXPECT_EQ(commit({SetMetadata{"pool", "", "1"}, SetMetadata{"pool", std::nullopt, ""},
                    SetMetadata{"pool", std::nullopt, "2"}, SetMetadata{"pool", "", "3"}}),
            "rara");
  EXPECT_EQ(*store->metadata("pool"), "3");
  EXPECT_EQ(commit({SetMetadata{"pool", "2", std::nullopt}, SetMetadata{"pool", "3", std::nullopt},
                    SetMetadata{"pool", "3", "4"}}),
            "rar");
  EXPECT_EQ(*store->metadata("pool"), std::nullopt);
}

TEST_P(StoreContract, AnEditSeesTheWritesBeforeIt) {
  const EditMetadata longer{"n",
                            [](const std::optional<std::string>& text) { return text.value_or("") + "x"; }};
  EXPECT_EQ(commit({longer, SetMetadata{"n", "x", "y"}, longer}), "aaa");
  EXPECT_EQ(commit({longer, SetMetadata{"n", "yx", "stale"}}), "ar");
  EXPECT_EQ(*store->metadata("n"), "yxx");
}

TEST_P(StoreContract, ACopyHasEveryChainAndAllMetadata) {
  const auto original = make_memory_store();
  RunAuthor purged("r2", "other", 2);
  ASSERT_EQ(commit_to(*original, {run.record("first"), run.record("step", Channel::kSteps, 1),
                                  run.enter(RunState::kWaiting, 1), purged.enter(RunState::kSuccess),
                                  purged.purge(), SetMetadata{"pool/a", {}, "1"}}),
            "aaaaaa");

  ASSERT_TRUE(copy_store(*original, *store));

  for (const char* id : {"r1", "r2"}) {
    const Trail copied = **store->read_trail(id);
    EXPECT_TRUE(copied.records == (*original->read_trail(id))->records);
    EXPECT_EQ(copied.run.head, (*original->find(id))->head);
  }
  EXPECT_EQ(*store->list({}), *original->list({}));
  EXPECT_EQ(*store->metadata_under(""), *original->metadata_under(""));
  EXPECT_FALSE(copy_store(*original, *store));
}

TEST_P(StoreContract, MetadataIsFoundByPrefix) {
  ASSERT_EQ(commit({SetMetadata{"a", {}, "1"}, SetMetadata{"a\xff", {}, "2"},
                    SetMetadata{"a\xff\xff", {}, "3"}, SetMetadata{"b", {}, "4"}, run.record("not a cell")}),
            "aaaaa");
  const std::map<std::string, std::string> expected = {{"a\xff", "2"}, {"a\xff\xff", "3"}};
  EXPECT_EQ(*store->metadata_under("a\xff"), expected);
  EXPECT_EQ(store->metadata_under("a")->size(), 3U);
  EXPECT_EQ(store->metadata_under("")->size(), 4U);
}

TEST_P(StoreContract, MetadataIsReadInPages) {
  ASSERT_EQ(commit({SetMetadata{"p/a", {}, "1"}, SetMetadata{"p/b", {}, "2"}, SetMetadata{"p/d", {}, "3"},
                    SetMetadata{"q", {}, "4"}}),
            "aaaa");
  using Page = std::map<std::string, std::string>;
  EXPECT_EQ(*store->metadata_from("p/", "", 2), (Page{{"p/a", "1"}, {"p/b", "2"}}));
  EXPECT_EQ(*store->metadata_from("p/", "b", 1), (Page{{"p/b", "2"}}));
  EXPECT_EQ(*store->metadata_from("p/", "c", 9), (Page{{"p/d", "3"}}));
  EXPECT_EQ(*store->metadata_from("p/", "e", 9), Page());
  EXPECT_EQ(*store->metadata_from("p/", "", 0), Page());
  EXPECT_EQ(*store->metadata_before("p/", std::nullopt, 2), (Page{{"p/b", "2"}, {"p/d", "3"}}));
  EXPECT_EQ(*store->metadata_before("p/", "d", 1), (Page{{"p/b", "2"}}));
  EXPECT_EQ(*store->metadata_before("p/", "c", 9), (Page{{"p/a", "1"}, {"p/b", "2"}}));
  EXPECT_EQ(*store->metadata_before("p/", "a", 9), Page());
  EXPECT_EQ(*store->metadata_before("q", std::nullopt, 9), (Page{{"q", "4"}}));
  EXPECT_EQ(*store->metadata_before("", std::nullopt, 1), (Page{{"q", "4"}}));
}

TEST_P(StoreContract, MessageNumbersAreNeverUsedTwice) {
  ASSERT_EQ(commit({run.record(""), RunAuthor("r2").record(""), PostMessage{"r1", "a"},
                    PostMessage{"r2", "z"}, PostMessage{"r1", "b"}, TakeMessages{"r1", 1}}),
            "aaaaaa");
  EXPECT_EQ(messages("r1"), "2b ");
  ASSERT_EQ(commit({TakeMessages{"r1", UINT64_MAX}, run.enter(RunState::kSuccess)}), "aa");
  EXPECT_EQ(messages("r1"), "");
  EXPECT_EQ(*store->runs_with_mail(), std::vector<std::string>{"r2"});
  ASSERT_EQ(commit({PostMessage{"r1", "c"}, TakeMessages{"r1", 2}}), "aa");
  EXPECT_EQ(messages("r1") + messages("r2"), "3c 1z ");
  EXPECT_EQ(*store->runs_with_mail(), (std::vector<std::string>{"r1", "r2"}));
}

TEST_P(StoreContract, ReadersSeeOnlyWholeCommits) {
  ASSERT_EQ(commit({run.record(""), run.enter(RunState::kRunning)}), "aa");
  std::atomic<bool> finished = false;
  std::thread writer([&] {
    for (int i = 0; i < 100; ++i) {
      const RunState settled = i % 2 == 0 ? RunState::kWaiting : RunState::kRunning;
      EXPECT_EQ(commit_to(*store, {run.enter(RunState::kFailed), run.enter(settled)}), "aa");
    }
    finished = true;
  });
  while (!finished) {
    const StoredRun found = **store->find("r1");
    EXPECT_EQ(found.summary.state, found.head.sequence % 4 == 0 ? RunState::kWaiting : RunState::kRunning);
    EXPECT_EQ(store->read_all("r1")->size() % 2, 0U);
    EXPECT_EQ(listed({}), "r1 ");
  }
  writer.join();
}

std::unique_ptr<Store> rocksdb_at(const std::string& path) { return *open_rocksdb_store(path); }

INSTANTIATE_TEST_SUITE_P(All, StoreContract,
                         testing::Values(StoreKind{"Memory", [](auto&) { return make_memory_store(); }},
                                         StoreKind{"RocksDb", rocksdb_at},
                                         StoreKind{"RocksDbReopened", rocksdb_at, true},
                                         StoreKind{"Postgres"}, StoreKind{"PostgresReopened", nullptr, true}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace perdure
