// The specification of engine/replay/outcomes.hpp. replay_bench.hpp explains the verdicts.

#include "engine/replay/outcomes.hpp"

#include <gtest/gtest.h>

#include "tests/engine/replay_bench.hpp"
#include "tests/support/values.hpp"

namespace perdure {
namespace {

TEST(ReplayOutcomes, AReplyDecidesWhatIsRecordedAndWhatTheNextAttemptDoes) {
  using enum ToolEffect;
  using enum Delivery;
  struct Row {
    ToolEffect effect;
    std::optional<Delivery> reply;  // None if the engine died first.
    std::string_view outcome;
    std::string_view ledger;
    std::string_view next;
  };
  // clang-format off
  const std::vector<Row> rows{
      {kRead,       kSucceeded, "succeeded", "",        "replay"},
      {kRead,       kNotSent,   "not_sent",  "",        "go"},
      {kRead,       kErrored,   "errored",   "",        "replay"},
      {kRead,       kUnknown,   "errored",   "",        "replay"},
      {kRead,       {},         "failed",    "",        "go"},
      {kIdempotent, kSucceeded, "succeeded", "done",    "replay"},
      {kIdempotent, kRefused,   "errored",   "none",    "replay"},
      {kIdempotent, kUnknown,   "unknown",   "unknown", "resend"},
      {kIdempotent, {},         "unknown",   "unknown", "resend"},
      {kOnce,       kSucceeded, "succeeded", "done",    "replay"},
      {kOnce,       kNotSent,   "not_sent",  "none",    "go"},
      {kOnce,       kRefused,   "errored",   "none",    "replay"},
      {kOnce,       kObjected,  "errored",   "failed",  "replay"},
      {kOnce,       kErrored,   "errored",   "failed",  "replay"},
      {kOnce,       kUnknown,   "unknown",   "unknown", "resolve"},
      {kOnce,       {},         "unknown",   "unknown", "resolve"}};
  // clang-format on
  for (const Row& row : rows) {
    SCOPED_TRACE(&row - rows.data());
    ReplayBench bench;
    bench.begin("1", {{.effect = row.effect}});
    if (row.reply) bench.end("1.1", *row.reply);
    bench.restart();
    const LedgerEntry* entry = bench.log().ledger().find(2);
    EXPECT_EQ(name_of(bench.log().step(2).end.outcome), row.outcome);
    EXPECT_EQ(entry != nullptr ? name_of(entry->state) : "", row.ledger);
    EXPECT_EQ(bench.begin("1", {{.effect = row.effect}}), row.next);
  }
}

TEST(ReplayOutcomes, OnlySuccessSettlesACallInDoubt) {
  using enum Delivery;
  for (const Delivery reply : {kSucceeded, kNotSent, kRefused, kObjected, kErrored, kUnknown}) {
    SCOPED_TRACE(static_cast<int>(reply));
    ReplayBench bench;
    const BenchCall call{.effect = ToolEffect::kIdempotent};
    bench.begin("1", {call});
    const Step& first = bench.end("1.1", kUnknown);
    bench.begin("1", {call});
    const Step& resent = bench.end("1.1", reply);
    EXPECT_EQ(idempotency_key(bench.run, bench.task(), resent),
              idempotency_key(bench.run, bench.task(), first));
    bench.restart();
    EXPECT_EQ(bench.begin("1", {call}), reply == kSucceeded ? "replay" : "resend");
  }
}

TEST(ReplayOutcomes, ACallInDoubtIsNotResentOnceItsToolIsNoLongerIdempotent) {
  ReplayBench bench;
  bench.begin("1", {{.effect = ToolEffect::kIdempotent}});
  bench.restart();
  EXPECT_EQ(bench.begin("1", {{.effect = ToolEffect::kOnce}}), "resolve");
}

TEST(ReplayOutcomes, ResendsInOneAttemptAreFewAndSpacedOut) {
  using std::chrono::milliseconds;
  ReplayBench bench;
  bench.begin("1", {{.effect = ToolEffect::kIdempotent}});
  const Step& step = bench.end("1.1", Delivery::kUnknown);
  EXPECT_EQ(resend_delay(bench.task(), step, 0), milliseconds(500));
  EXPECT_EQ(resend_delay(bench.task(), step, 1), milliseconds(1000));
  EXPECT_EQ(resend_delay(bench.task(), step, 2), std::nullopt);
}

TEST(ReplayOutcomes, SuccessStatusIsAdvisedOnlyAfterAStatus) {
  ReplayBench bench;
  bench.begin("1", {{.effect = ToolEffect::kIdempotent}});
  const Step& step = bench.end("1.1", Delivery::kUnknown);
  const auto message_after = [&](const char* type) {
    const StepFinished reported{.step = step.number,
                                .failure = Failure{FailureClass::kTransient, type, "no"}};
    return end_to_record(bench.log(), reported, std::nullopt).failure->message;
  };
  EXPECT_TRUE(contains(message_after(errors::kHttpStatus), "list its status in `success_status`"));
  EXPECT_EQ(message_after(errors::kCommandFailed),
            "it may have run in step 2, and stays in doubt until a resend succeeds: no");
}

}  // namespace
}  // namespace perdure
