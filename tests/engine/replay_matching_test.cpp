// The specification of when a call is an earlier one: engine/replay/matching.hpp, precedents.hpp, keys.hpp
// and permits.hpp. replay_bench.hpp explains the verdicts.

#include "engine/replay/matching.hpp"

#include <gtest/gtest.h>

#include "engine/replay/fingerprint.hpp"
#include "engine/replay/permits.hpp"
#include "engine/replay/withdrawals.hpp"
#include "tests/engine/replay_bench.hpp"

namespace perdure {
namespace {

struct SecondCall {
  std::string_view what;
  BenchCall first;
  Delivery reply;
  BenchCall second;
  std::string_view verdict;
};

TEST(ReplayMatching, AChangedRequestWithdrawsItsStepAndWhatFollowed) {
  ReplayBench bench;
  for (const char* turn : {"1", "2", "3"}) bench.ask_model(turn, "old");
  bench.restart();
  EXPECT_EQ(bench.ask_model("1", "old"), "replay");
  EXPECT_EQ(bench.ask_model("2", "new"), "go");
  EXPECT_EQ(bench.ask_model("3", "old"), "go");
  EXPECT_EQ(bench.log().supersessions().at(0).steps, (std::vector<StepNumber>{2, 3}));
}

TEST(ReplayMatching, ACallAfterAClear) {
  using enum ToolEffect;
  using enum Delivery;
  const BenchCall renamed{.tool = "old_pay", .command = "pay"};
  const BenchCall idempotent{.effect = kIdempotent};
  // clang-format off
  const std::vector<SecondCall> rows{
      {"equal",                          {},              kSucceeded, {},                                  "reuse"},
      {"other arguments",                {},              kSucceeded, {.order = 2},                        "ask"},
      {"even if it may repeat",          {},              kSucceeded, {.order = 2, .may_repeat = true},    "ask"},
      {"another tool",                   {},              kSucceeded, {.tool = "mail"},                    "go"},
      {"another tool, the same command", {},              kSucceeded, {.tool = "mail", .command = "pay"},  "go"},
      {"another command",                {},              kSucceeded, {.command = "pay --v2"},             "reuse"},
      {"renamed",                        renamed,         kSucceeded, {},                                  "reuse"},
      {"renamed, other arguments",       renamed,         kSucceeded, {.order = 2},                        "ask"},
      {"given a key",                    {},              kSucceeded, {.key = "a"},                        "reuse"},
      {"another key, equal arguments",   {.key = "a"},    kSucceeded, {.key = "b"},                        "ask"},
      {"another key, other arguments",   {.key = "a"},    kSucceeded, {.order = 2, .key = "b"},            "go"},
      {"it provably did not act",        {},              kRefused,   {},                                  "go"},
      {"it may have acted",              {},              kErrored,   {},                                  "ask"},
      {"in doubt, equal",                idempotent,      kUnknown,   idempotent,                          "resend"},
      {"in doubt, other arguments",      idempotent,      kUnknown,   {.order = 2, .effect = kIdempotent}, "ask"},
      {"in doubt, and `once`",           {},              kUnknown,   {},                                  "resolve"},
      {"a read",                         {.effect = kRead}, kSucceeded, {.effect = kRead},                 "go"}};
  // clang-format on
  for (const SecondCall& row : rows) {
    ReplayBench bench;
    bench.begin("1", {row.first});
    bench.end("1.1", row.reply);
    bench.clear();
    EXPECT_EQ(bench.begin("1", {row.second}), row.verdict) << row.what;
  }
}

TEST(ReplayMatching, ACallInTheNextTurn) {
  using enum Delivery;
  // clang-format off
  const std::vector<SecondCall> rows{
      {"equal",                             {},           kSucceeded, {},                       "ask"},
      {"equal, and it may repeat",          {},           kSucceeded, {.may_repeat = true},     "go"},
      {"other arguments",                   {},           kSucceeded, {.order = 2},             "go"},
      {"equal, after proof",                {},           kRefused,   {},                       "go"},
      {"equal, after an objection",         {},           kObjected,  {},                       "ask"},
      {"corrected, after an objection",     {},           kObjected,  {.order = 2},             "go"},
      {"changed, after it broke off",       {},           kErrored,   {.order = 2},             "ask"},
      {"another tool, after it broke off",  {},           kErrored,   {.tool = "mail"},         "go"},
      {"another key, after it broke off",   {.key = "a"}, kErrored,   {.order = 2, .key = "b"}, "go"},
      {"the same key and arguments",        {.key = "a"}, kSucceeded, {.key = "a"},             "reuse"},
      {"the same key, other arguments",     {.key = "a"}, kSucceeded, {.order = 2, .key = "a"}, "ask"},
      {"the same key, after proof",         {.key = "a"}, kRefused,   {.order = 2, .key = "a"}, "go"}};
  // clang-format on
  for (const SecondCall& row : rows) {
    ReplayBench bench;
    bench.begin("1", {row.first});
    bench.end("1.1", row.reply);
    EXPECT_EQ(bench.begin("2", {row.second}), row.verdict) << row.what;
  }
}

TEST(ReplayMatching, ALeftOverCallStandsForOneNewCall) {
  ReplayBench bench;
  bench.begin("1", {{.order = 1}});
  bench.end("1.1");
  bench.clear();
  // The second call accounts for it, so nobody is asked about the first.
  EXPECT_EQ(bench.begin("1", {{.order = 2}, {.order = 1}}), "go reuse");
}

TEST(ReplayMatching, ACallWhoseOwnSendDidNotActTakesALeftOverResult) {
  const std::vector<std::pair<Delivery, std::string_view>> rows{{Delivery::kNotSent, "reuse"},
                                                                {Delivery::kUnknown, "resend"}};
  for (const auto& row : rows) {
    ReplayBench bench;
    const BenchCall call{.effect = ToolEffect::kIdempotent, .parallel = true, .may_repeat = true};
    EXPECT_EQ(bench.begin("1", {call, call}), "go go");
    bench.end("1.1", row.first);
    const StepNumber equal = bench.end("1.2").number;
    bench.restart();
    clear_steps(bench.decision, bench.task(), equal);
    EXPECT_EQ(bench.begin("1", {call}), row.second);
  }
}

TEST(ReplayMatching, ACallWithTheKeyOfAnotherRun) {
  using enum EffectState;
  const auto earlier = [](EffectState state, int order) {
    return KeyedCall{
        .origin = {"other", 1, "t", 2},
        .state = state,
        .arguments_digest = fingerprint_of_arguments(JsonObject{{"order", order}}).front().digest,
        .result = std::make_shared<const ToolResult>()};
  };
  const std::vector<std::pair<std::vector<KeyedCall>, std::string_view>> rows{
      {{}, "go"},
      {{earlier(kDone, 1)}, "reuse"},
      {{earlier(kDone, 2)}, "ask"},
      {{earlier(kFailed, 1)}, "ask"},
      {{earlier(kUnknown, 1)}, "ask"},
      {{earlier(kInFlight, 1)}, "key"},
      {{earlier(kDone, 2), earlier(kInFlight, 3)}, "key"},
      {{earlier(kDone, 1), earlier(kInFlight, 2)}, "reuse"}};
  for (const auto& row : rows) {
    ReplayBench bench;
    bench.calls_of_other_runs = row.first;
    EXPECT_EQ(bench.begin("1", {{.order = 1, .key = "a"}}), row.second) << &row - rows.data();
  }
}

TEST(ReplayMatching, APermitFreesTheCallsThatItNames) {
  using Names = std::vector<std::string>;
  const std::vector<std::pair<RepeatedEffects, std::string_view>> rows{
      {std::nullopt, "reuse"}, {Names(), "go"},           {Names{"pay"}, "go"},
      {Names{"pay:2"}, "go"},  {Names{"pay:3"}, "reuse"}, {Names{"mail"}, "reuse"}};
  for (const auto& row : rows) {
    ReplayBench bench;
    bench.begin("1", {{.key = "a"}});
    bench.end("1.1");
    grant_permits(bench.decision, bench.task(), row.first);
    bench.clear();
    EXPECT_EQ(bench.begin("1", {{.key = "a"}}), row.second) << &row - rows.data();
  }
}

TEST(ReplayMatching, APermitWhoseCallReplayedIsRevoked) {
  ReplayBench bench;
  bench.begin("1", {BenchCall()});
  bench.end("1.1");
  grant_permits(bench.decision, bench.task(), std::vector<std::string>());
  bench.restart();
  EXPECT_EQ(bench.begin("1", {BenchCall()}), "replay");
  revoke_unused_permits(bench.decision, bench.task());
  bench.clear();
  EXPECT_EQ(bench.begin("1", {BenchCall()}), "reuse");
}

}  // namespace
}  // namespace perdure
