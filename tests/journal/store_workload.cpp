#include "tests/journal/store_workload.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "journal/erasure.hpp"
#include "journal/memory/memory_store.hpp"
#include "journal/run_index.hpp"

namespace perdure {
namespace {

constexpr std::size_t kWorkloadRuns = 10;
constexpr std::array kWorkloadDags = {"refunds", "reports"};

std::string workload_run(std::size_t number) { return fmt::format("r{}", number); }

Error broken_promise(std::string what) { return {errors::kStore, std::move(what)}; }

std::string in_brief(std::string_view bytes) {
  return fmt::format("{} bytes {:x}", bytes.size(), std::hash<std::string_view>()(bytes));
}

Result<void> add_facts_of_run(const Store& store, const StoredRun& run, std::vector<std::string>& facts) {
  const RunSummary& summary = run.summary;
  facts.push_back(fmt::format("{} of {} is {} with {} interrupts and {}, at record {}", summary.id,
                              summary.dag, name_of(summary.state), summary.open_interrupts,
                              in_brief(summary.details), run.head.sequence));
  PERDURE_ASSIGN(const auto records, store.read_all(summary.id));
  PERDURE_TRY(verify_chain(summary.id, records, run.head));
  const auto has_content = [](const StoredRecord& record) { return record.content.has_value(); };
  facts.push_back(fmt::format("{} has the hash {} and {} contents", summary.id, to_hex(run.head.hash),
                              std::ranges::count_if(records, has_content)));
  PERDURE_ASSIGN(const auto messages, store.mailbox(summary.id));
  for (const Message& message : messages) {
    facts.push_back(fmt::format("{} has message {}: {}", summary.id, message.number, in_brief(message.body)));
  }
  return {};
}

// `runs` are newest first.
Result<void> check_lists_and_counts(const Store& store, std::vector<RunSummary> runs,
                                    const std::optional<std::string>& dag) {
  std::erase_if(runs, [&](const RunSummary& run) { return dag && run.dag != *dag; });
  PERDURE_ASSIGN(const auto listed, store.list({.dag = dag}));
  if (listed != runs) return broken_promise("a list disagrees with the runs");

  std::map<RunState, std::uint64_t> counts;
  for (const RunSummary& run : runs) ++counts[run.state];
  PERDURE_ASSIGN(const auto counted, store.count(dag));
  if (counted != counts) return broken_promise("the counts disagree with the runs");

  std::erase_if(runs, [](const RunSummary& run) { return run.purged; });
  PERDURE_ASSIGN(const auto whole, store.list({.dag = dag, .without_purged = true}));
  if (whole != runs) return broken_promise("a list without purged runs disagrees with the runs");

  std::erase_if(runs, [](const RunSummary& run) { return run.open_interrupts == 0; });
  PERDURE_ASSIGN(const auto interrupted, store.list({.dag = dag, .with_interrupts = true}));
  if (interrupted != runs) return broken_promise("a list of interrupted runs disagrees with the runs");
  return {};
}

}  // namespace

Result<std::vector<std::string>> facts_of_store(const Store& store) {
  std::vector<std::string> facts;
  std::vector<RunSummary> runs;
  for (std::size_t number = kWorkloadRuns; number-- > 0;) {
    PERDURE_ASSIGN(const auto run, store.find(workload_run(number)));
    if (!run) continue;
    runs.push_back(run->summary);
    PERDURE_TRY(add_facts_of_run(store, *run, facts));
  }
  PERDURE_TRY(check_lists_and_counts(store, runs, std::nullopt));
  for (const char* dag : kWorkloadDags) PERDURE_TRY(check_lists_and_counts(store, runs, dag));
  PERDURE_ASSIGN(const auto metadata_rows, store.metadata_under(""));
  for (const auto& [name, value] : metadata_rows) {
    if (!name.starts_with(kPurgePrefix)) facts.push_back(fmt::format("{} holds {}", name, in_brief(value)));
  }
  return facts;
}

StoreWorkload::StoreWorkload(std::uint64_t seed, bool bulky)
    : chance_(seed), bulky_(bulky), expected_(make_memory_store()) {}

const std::vector<Write>& StoreWorkload::next_commit() {
  constexpr std::array kKinds = {&StoreWorkload::append,       &StoreWorkload::append,
                                 &StoreWorkload::purge,        &StoreWorkload::set_metadata_value,
                                 &StoreWorkload::post_message, &StoreWorkload::take_messages};
  unsettled_.clear();
  // Two writes to one run or metadata key make the second one stale, so refusals are part of the mix.
  for (std::size_t count = 1 + below(4); count > 0; --count) {
    unsettled_.push_back((this->*kKinds[below(kKinds.size())])());
  }
  if (bulky_ && below(2) == 0) {
    const std::string value(3 * Limits::kMiB + below(1000), 'b');
    unsettled_.emplace_back(SetMetadata{"bulk", *expected_->metadata("bulk"), value});
  }
  return unsettled_;
}

Result<void> StoreWorkload::acknowledge(const std::vector<WriteOutcome>& outcomes) {
  PERDURE_ASSIGN(const auto expected, expected_->commit(std::exchange(unsettled_, {})));
  if (outcomes != expected) return broken_promise("a write was applied or refused against its rule");
  return {};
}

Result<void> StoreWorkload::check(const Store& store) {
  PERDURE_ASSIGN(const auto found, facts_of_store(store));
  const std::vector<Write> unsettled = std::exchange(unsettled_, {});
  PERDURE_ASSIGN(const auto without, facts_of_store(*expected_));
  if (found == without) return {};
  PERDURE_TRY(expected_->commit(unsettled));
  PERDURE_ASSIGN(const auto with, facts_of_store(*expected_));
  if (found == with) return {};
  const auto [is, should] = std::ranges::mismatch(found, without);
  return broken_promise(fmt::format(R"(a commit is lost, or there in part: found "{}" in place of "{}")",
                                    is == found.end() ? "" : *is, should == without.end() ? "" : *should));
}

// Mostly within a sector, and now and then longer than a block of the log.
std::string StoreWorkload::some_text() {
  std::string text(below(below(24) == 0 ? 70'000 : 600), static_cast<char>('a' + below(26)));
  return text + std::to_string(chance_());
}

std::string StoreWorkload::some_run() { return workload_run(below(kWorkloadRuns)); }

Append StoreWorkload::some_append(bool with_summary) {
  const std::size_t number = below(kWorkloadRuns);
  const std::string id = workload_run(number);
  const std::optional<StoredRun> run = *expected_->find(id);
  const Timestamp created_at{Duration(number)};
  Append append{.run_id = id, .head = run ? run->head : empty_chain(id)};
  append.expected_sequence = append.head.sequence;
  for (std::size_t count = 1 + below(3); count > 0; --count) {
    append.records.push_back(seal(append.head, created_at, "", static_cast<Channel>(below(3)),
                                  static_cast<TaskNumber>(1 + below(2)), some_text()));
  }
  if (!run || with_summary) {
    append.summary = {.id = id,
                      .dag = kWorkloadDags[number % kWorkloadDags.size()],
                      .created_at = created_at,
                      .state = static_cast<RunState>(below(kRunStates)),
                      .open_interrupts = static_cast<std::uint32_t>(below(2)),
                      .details = some_text()};
  }
  return append;
}

Write StoreWorkload::append() { return some_append(below(2) == 0); }

// Seldom, since a purged run takes no more writes.
Write StoreWorkload::purge() {
  Append append = some_append(true);
  if (below(10) > 0) return append;
  append.summary->state = RunState::kSuccess;
  append.summary->open_interrupts = 0;
  append.summary->purged = true;
  return append;
}

Write StoreWorkload::set_metadata_value() {
  const std::string name = fmt::format("cell/{}", below(4));
  return SetMetadata{name, *expected_->metadata(name),
                     below(3) == 0 ? std::nullopt : std::optional(some_text())};
}

Write StoreWorkload::post_message() { return PostMessage{some_run(), some_text()}; }

Write StoreWorkload::take_messages() { return TakeMessages{some_run(), below(6)}; }

}  // namespace perdure
