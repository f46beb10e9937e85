// The specification of engine/replay/call_order.hpp and approval.hpp. replay_bench.hpp explains the verdicts.

#include <gtest/gtest.h>

#include "tests/engine/replay_bench.hpp"

namespace perdure {
namespace {

TEST(ReplayOrder, TheCallsOfOneAnswer) {
  const BenchCall pay;
  const BenchCall mail{.tool = "mail"};
  const BenchCall look{.tool = "look", .effect = ToolEffect::kRead};
  const BenchCall parallel{.tool = "mail", .parallel = true};
  const BenchCall asked_pay{.needs_approval = true};
  const BenchCall asked_mail{.tool = "mail", .needs_approval = true};
  struct Row {
    std::vector<BenchCall> calls;
    std::string_view verdicts;
    std::optional<Delivery> first_reply;
    std::string_view verdicts_then;
  };
  using enum Delivery;
  // clang-format off
  const std::vector<Row> rows{
      {{look, look, pay},           "go go go"},
      {{pay, parallel},             "go go"},
      {{pay, mail, look},           "go turn turn", kSucceeded, "replay go turn"},
      {{pay, mail, look},           "go turn turn", kRefused,   "replay dropped go"},
      {{pay, asked_mail},           "go ask",       kErrored,   "replay dropped"},
      {{pay, pay},                  "go dropped"},
      {{pay, {.may_repeat = true}}, "go turn",      kSucceeded, "replay go"},
      {{{.key = "a"}, {.key = "a"}}, "go turn",     kSucceeded, "replay reuse"},
      {{{.key = "a", .parallel = true}, {.order = 2, .key = "a", .parallel = true}},
                                    "go key",       kSucceeded, "replay ask"},
      {{asked_pay, mail, look},     "ask blocked go"},
      {{asked_pay, asked_mail},     "ask ask"}};
  // clang-format on
  for (const Row& row : rows) {
    SCOPED_TRACE(&row - rows.data());
    ReplayBench bench;
    EXPECT_EQ(bench.begin("1", row.calls), row.verdicts);
    if (!row.first_reply) continue;
    bench.end("1.1", *row.first_reply);
    EXPECT_EQ(bench.begin("1", row.calls), row.verdicts_then);
  }
}

TEST(ReplayOrder, ARejectionDropsLaterEffectsButNotOtherRequests) {
  ReplayBench bench;
  const std::vector<BenchCall> calls{
      {.needs_approval = true}, {.order = 2, .needs_approval = true}, {.tool = "mail"}};
  EXPECT_EQ(bench.begin("1", calls), "ask ask blocked");
  bench.reject("1.1");
  bench.approve("1.2");
  EXPECT_EQ(bench.begin("1", calls), "rejected go dropped");
}

TEST(ReplayOrder, AnEditThatMakesTwoCallsEqualIsAskedAboutAgain) {
  ReplayBench bench;
  const std::vector<BenchCall> calls{{.order = 1, .needs_approval = true, .parallel = true},
                                     {.order = 2, .needs_approval = true, .parallel = true}};
  bench.begin("1", calls);
  bench.approve("1.1");
  bench.approve("1.2", 1);
  EXPECT_EQ(bench.begin("1", calls), "go ask");
}

TEST(ReplayApprovals, WhatAnAnswerCovers) {
  const BenchCall asked{.needs_approval = true};
  struct Row {
    std::string_view what;
    BenchCall later;
    std::string_view if_approved;
    std::string_view if_rejected;
  };
  // clang-format off
  const std::vector<Row> rows{
      {"the same call",           asked,                                       "go",  "rejected"},
      {"approval is now off",     {},                                          "go",  "rejected"},
      {"other arguments",         {.order = 2, .needs_approval = true},        "ask", "ask"},
      {"it would go elsewhere",   {.command = "other", .needs_approval = true}, "ask", "rejected"}};
  // clang-format on
  for (const Row& row : rows) {
    for (const bool approves : {true, false}) {
      ReplayBench bench;
      bench.begin("1", {asked});
      approves ? bench.approve("1.1") : bench.reject("1.1");
      bench.restart();
      EXPECT_EQ(bench.begin("1", {row.later}), approves ? row.if_approved : row.if_rejected) << row.what;
    }
  }
}

TEST(ReplayApprovals, AnEditedCallRunsAndReplaysWithThePersonsArguments) {
  ReplayBench bench;
  const BenchCall asked{.order = 1, .needs_approval = true};
  bench.begin("1", {asked});
  bench.approve("1.1", 7);
  EXPECT_EQ(bench.begin("1", {asked}), "go");
  EXPECT_EQ(to_json(bench.log().arguments_of(bench.end("1.1"))), R"({"order":7})");
  bench.restart();
  EXPECT_EQ(bench.begin("1", {asked}), "replay");
  EXPECT_EQ(bench.begin("2", {{.order = 7}}), "ask");
}

}  // namespace
}  // namespace perdure
