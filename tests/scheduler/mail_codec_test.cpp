#include "scheduler/commands/mail_codec.hpp"

#include <gtest/gtest.h>

#include "tests/support/values.hpp"

namespace perdure {
namespace {

TEST(MailCodec, EveryCommandKeepsItsStoredForm) {
  const std::pair<CommandAction, const char*> cases[] = {
      {RejoinCommand{"d", "ab12", {{"queue", "billing"}}, "2026-03-01"},
       R"("type":"rejoin","dag":"d","version":"ab12","params":{"queue":"billing"},"date":"2026-03-01")"},
      {ResumeCommand{}, R"("type":"resume")"},
      {AnswerCommand{
           {{2, Resolution::kApproved, "fine", "Ana", json_of(R"({"amount":8.5})")}, {}, {"user:ana"}}},
       R"("type":"answer","interrupt":2,"resolution":"approved","note":"fine","by":"Ana",
          "arguments":{"amount":8.5},"approver_names":["user:ana"])"},
      {AnswerCommand{{{1, Resolution::kRan}, ""}},
       R"("type":"answer","interrupt":1,"resolution":"ran","note":"","by":"","output":"","approver_names":[])"},
      {ReopenCommand{},
       R"("type":"reopen","clear":false,"downstream":false,"upstream":false,"only_failed":false)"},
      // An empty list permits every repeat, and none permits none.
      {ReopenCommand{
           true,
           {.task = "t", .upstream = true, .from_step = 3, .repeat_effects = std::vector<std::string>()}},
       R"("type":"reopen","clear":true,"task":"t","downstream":false,"upstream":true,"only_failed":false,
          "from_step":3,"repeat_effects":[])"},
      {MarkCommand{"t", {TaskState::kSuccess, json_of("[1]"), "by hand"}},
       R"("type":"mark","task":"t","state":"success","output":[1],"note":"by hand")"},
      {CancelCommand{}, R"("type":"cancel")"},
  };
  for (const auto& [action, members] : cases) {
    const Json stored = json_of(std::string(R"({"actor":"ana",)") + members + "}");
    EXPECT_EQ(canonical_json(encode_command({"r", "ana", action})), canonical_json(stored));
    const Result<RunCommand> read = decode_command("r", stored);
    ASSERT_TRUE(read) << members;
    EXPECT_EQ(read->action.index(), action.index());
    EXPECT_EQ(canonical_json(encode_command(*read)), canonical_json(stored));
  }
}

TEST(MailCodec, WhatAnotherReleaseWroteIsRefusedWhole) {
  for (const char* text : {"null", R"({"type":"signal","actor":"ana"})", R"({"type":"","actor":"ana"})",
                           R"({"type":"cancel","actor":"ana","undo":true})",
                           R"({"type":"mark","actor":"ana","task":"t","state":"undone","note":""})",
                           R"({"type":"mark","actor":"ana","task":"t","note":""})"}) {
    const Result<RunCommand> read = decode_command("r", json_of(text));
    ASSERT_FALSE(read) << text;
    EXPECT_EQ(read.error().type, errors::kConflict);
  }
}

}  // namespace
}  // namespace perdure
