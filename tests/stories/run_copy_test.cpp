#include "scheduler/views/run_copy.hpp"

#include <fmt/format.h>

#include <numeric>

#include "scheduler/views/status.hpp"
#include "tests/stories/story.hpp"

namespace perdure {
namespace {

// Counts the records that are read. A copy of a run needs nothing else of a store but find().
class RecordCounter final : public Store {
 public:
  using MetadataPage = Result<std::map<std::string, std::string>>;

  explicit RecordCounter(const Store& store) : store_(store) {}

  Result<std::optional<StoredRun>> find(std::string_view run_id) const override {
    return store_.find(run_id);
  }
  Result<std::vector<StoredRecord>> read(std::string_view run_id, Channel channel, TaskNumber task,
                                         std::uint64_t after) const override {
    PERDURE_ASSIGN(auto found, store_.read(run_id, channel, task, after));
    records += found.size();
    return found;
  }

  Result<std::vector<WriteOutcome>> commit(std::span<const Write> /*writes*/) override { return refused_; }
  Result<std::vector<RunSummary>> list(const RunFilter& /*filter*/) const override { return refused_; }
  Result<std::map<RunState, std::uint64_t>> count(std::optional<std::string_view> /*dag*/) const override {
    return refused_;
  }
  Result<std::optional<Trail>> read_trail(std::string_view /*run_id*/) const override { return refused_; }
  Result<std::optional<std::string>> metadata(std::string_view /*name*/) const override { return refused_; }
  MetadataPage metadata_from(std::string_view /*prefix*/, std::string_view /*from*/,
                             std::size_t /*limit*/) const override {
    return refused_;
  }
  MetadataPage metadata_before(std::string_view /*prefix*/, std::optional<std::string_view> /*before*/,
                               std::size_t /*limit*/) const override {
    return refused_;
  }
  Result<std::vector<Message>> mailbox(std::string_view /*run_id*/) const override { return refused_; }
  Result<std::vector<std::string>> runs_with_mail() const override { return refused_; }
  Result<void> reclaim() const override { return refused_; }
  Result<std::uint64_t> back_up(const std::string& /*directory*/, Timestamp /*now*/) const override {
    return refused_;
  }

  mutable std::size_t records = 0;

 private:
  const Store& store_;
  Error refused_{errors::kStore, "a copy of a run must not need this"};
};

class KeptCopies : public Story {
 protected:
  static constexpr std::size_t kItems = 100;

  void SetUp() override {
    std::vector<int> items(kItems);
    std::iota(items.begin(), items.end(), 0);
    world.next["a"] = {{.delivery = Delivery::kErrored}};
    start(fmt::format(R"(
models: {{m: {{api: scripted, answers: [{{calls: [{{tool: a, arguments: {{}}}}]}}, Done.]}}}}
tools: {{a: {{command: [a], on_error: fail}}}}
agents: {{clerk: {{model: m, tools: [a]}}}}
tasks: {{t: {{for_each: [{}], for_each_key: "{{{{ item }}}}", agent: clerk, prompt: Go.}}}})",
                      fmt::join(items, ", ")));
  }

  JsonArray log_of(const std::string& task, std::uint64_t after = 0) {
    counter.records = 0;
    std::unique_ptr<RunCopy> copy = *copies.take(reader, "r");
    JsonArray entries = *copy->log_of(reader, **copy->run().find_task(task), after);
    copies.give_back(std::move(copy));
    return entries;
  }

  RecordCounter counter{*store};
  RunReader reader{counter};
  RunCopies copies;
};

TEST_F(KeptCopies, AnotherInstanceCostsOnlyItsOwnRecordsAndATailOnlyTheNewOnes) {
  log_of("t[1]");
  EXPECT_GT(counter.records, 3 * kItems);

  const JsonArray first = log_of("t[0]");
  EXPECT_LT(counter.records, 10U);
  const auto last = first.back().at("sequence").to_number<std::uint64_t>();
  EXPECT_TRUE(log_of("t[0]", last).empty());
  EXPECT_EQ(counter.records, 0U);

  const std::uint64_t before = (*store->find("r"))->head.sequence;
  retry();
  EXPECT_EQ(log_of("t[0]", last).back().at("message"), "success");
  EXPECT_LE(counter.records, (*store->find("r"))->head.sequence - before);
}

TEST_F(KeptCopies, OneThatHasCaughtUpShowsWhatANewOneDoes) {
  const JsonArray first = log_of("t[0]");
  retry();

  const JsonArray both = log_of("t[0]");
  const JsonObject status = status_view((*copies.take(reader, "r"))->run(), {}, {});

  EXPECT_TRUE(copies.is_empty());
  EXPECT_EQ(status, status_view((*copies.take(reader, "r"))->run(), {}, {}));
  EXPECT_EQ(both, log_of("t[0]"));
  ASSERT_GT(both.size(), first.size());
  EXPECT_TRUE(std::equal(first.begin(), first.end(), both.begin()));
  EXPECT_EQ(first.back().at("attempt"), 1);
  EXPECT_EQ(both[both.size() - 2].at("attempt"), 2);
}

TEST_F(KeptCopies, StepsEndWhereTheStateWasRead) {
  const std::unique_ptr<RunCopy> copy = *copies.take(reader, "r");
  const std::size_t steps = journal("t[0]").at("steps").as_array().size();
  retry();

  Task& task = **copy->run().find_task("t[0]");
  ASSERT_TRUE(copy->load_steps(reader, task));

  EXPECT_EQ(task.steps->steps().size(), steps);
  EXPECT_GT(journal("t[0]").at("steps").as_array().size(), steps);
}

TEST_F(KeptCopies, OneIsDroppedWhenUnusedAndNeverShownAfterAPurge) {
  log_of("t[0]");
  EXPECT_TRUE(copies.drop_unused());
  EXPECT_FALSE(copies.drop_unused());

  log_of("t[0]");
  ASSERT_EQ(refusal_of(post("purge", R"({"run_id":"r"})")), "");

  EXPECT_EQ(copies.take(reader, "r").error().type, errors::kPurged);
  EXPECT_TRUE(copies.is_empty());
}

}  // namespace
}  // namespace perdure
