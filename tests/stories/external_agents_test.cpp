// Conversations that a task's process holds, through its own model steps or the gateway.

#include "tests/stories/external_story.hpp"

namespace perdure {
namespace {

using ExternalAgents = ExternalStory;

TEST_F(ExternalAgents, ARetryPaysForNoAnswerAndRepeatsNoCall) {
  start_job();
  for (int attempt = 1; attempt <= 2; ++attempt) {
    const Json first = answer("go", {17});
    const Json refunded = call(refund(17, in(first, 1)));
    EXPECT_EQ(result_of(answer("go " + result_of(refunded), {}, first)), "answer2");
    if (attempt == 1) fail_and_retry();
  }

  EXPECT_EQ(answers_paid_for, 2);
  EXPECT_EQ(effects, "refund17");
}

TEST_F(ExternalAgents, ARewordedConversationReusesAnEqualCall) {
  start_job();
  call(refund(17, in(answer("go", {17}), 1)));
  fail_and_retry();

  EXPECT_EQ(result_of(call(refund(17, in(answer("go now", {17}), 1)))), "result1");
  EXPECT_EQ(effects, "refund17");
}

TEST_F(ExternalAgents, AConversationThatComesBackReplaysAndRepeatsNothing) {
  start_job();
  for (const char* prompt : {"go", "go now", "go"}) {
    EXPECT_EQ(result_of(call(refund(17, in(answer(prompt, {17}), 1)))), "result1");
    fail_and_retry();
  }

  EXPECT_EQ(answers_paid_for, 2);
}

TEST_F(ExternalAgents, AFailedCallDoesNotHideOneThatActedFromARewordedConversation) {
  start_job();
  const Json first = answer("go", {16});
  call(refund(16, in(first, 1)), R"({"outcome": "errored", "result": "no", "saw": [{"is_error": true}]})");
  call(refund(17, in(answer("go no", {17}, first), 1)));
  fail_and_retry();

  call(refund(18, in(answer("go now", {18}), 1)));

  EXPECT_EQ(effects, "refund16 refund17");
  EXPECT_EQ(questions(), "approval:18");
}

TEST_F(ExternalAgents, TheFirstModelTakesOverTheCallOfItsFallback) {
  start_job();
  finish(begin(R"({"kind": "model", "name": "main", "request": {"history": "go"}})"),
         R"({"outcome": "failed", "error": "503"})");
  call(refund(17, in(answer("go, spare", {17}), 1)));
  fail_and_retry();

  call(refund(18, in(answer("go", {18}), 1)));

  EXPECT_EQ(effects, "refund17");
  EXPECT_EQ(questions(), "approval:18");
}

TEST_F(ExternalAgents, ACallWaitsForItsTurnAndDoesNotRunAfterAFailure) {
  start_job();
  const Json both = answer("go", {17, 18});
  const Json first = begin(refund(17, in(both, 1)));
  const Exchange second = request("", refund(18, in(both, 2)));
  EXPECT_TRUE(second.reply->is_null());
  finish(first, R"({"outcome": "errored", "result": "no", "saw": [{"http_status": 400}]})");

  EXPECT_TRUE(contains(result_of(*second.reply), "not_run"));
}

TEST_F(ExternalAgents, ACallWhoseClientLeftIsNotBegunAndStopsTheOnesAfterIt) {
  start_job();
  const Json all = answer("go", {17, 18, 19});
  const Json first = begin(refund(17, in(all, 1)));
  request("", refund(18, in(all, 2))).connection->hang_up();
  finish(first, R"({"outcome": "succeeded"})");

  EXPECT_EQ(call(refund(19, in(all, 3))).at("outcome"), "not_sent");
  exit_with(1);
  EXPECT_EQ(questions(), "");
}

TEST_F(ExternalAgents, ADeferralStartsNoCallOfItsAnswerAndARetryAsksForItAgain) {
  start_job();
  const Json both = answer("go", {17, 18});
  request("/ask", fmt::format(R"({{"calls": [{}, {}]}})", refund(17, in(both, 1)),
                              refund(18, in(both, 2) + kNeedsApproval)));
  call(refund(17, in(both, 1)));
  fail_and_retry();

  EXPECT_EQ(effects, "");
  EXPECT_EQ(result_of(answer("go")), "answer2");
}

TEST_F(ExternalAgents, AProcessThatWasHeldBackGetsNoNewStepThoughTheQuestionIsAnswered) {
  start_job(", on_interrupt: wait");
  const Json both = answer("go", {17, 18});
  call(refund(17, in(both, 1) + kNeedsApproval));
  EXPECT_EQ(verdict_of(call(refund(18, in(both, 2)))), "wait");
  approve(1);
  call(refund(17, in(both, 1) + kNeedsApproval));

  call(intent("mail", 18));
  exit_with(0);

  EXPECT_EQ(effects, "refund17");
  EXPECT_EQ(world.processes.size(), 2U);
}

TEST_F(ExternalAgents, AnInnerAgentReplaysStepByStep) {
  start_job();
  for (int attempt = 1; attempt <= 2; ++attempt) {
    const Json agent = begin(intent("clerk", 17, in(answer("go", {17}), 1) + R"(, "kind": "agent")"));
    ASSERT_EQ(verdict_of(agent), "go");
    call(refund(17, in(answer("inner", {17}, agent), 1)));
    finish(agent, R"({"outcome": "succeeded"})");
    fail_and_retry();
  }

  EXPECT_EQ(answers_paid_for, 2);
  EXPECT_EQ(effects, "refund17");
}

TEST_F(ExternalAgents, AFaultNamesTheFailureAndItsAnswerIsAskedForAgain) {
  start_job();
  request("/fault", fmt::format(R"({{"type": "BadAnswer", "message": "no JSON", "answer": {}}})",
                                number_of(answer("go"))));
  exit_with(1);
  EXPECT_TRUE(contains(error("job"), "BadAnswer: no JSON"));
  retry();

  EXPECT_EQ(result_of(answer("go")), "answer2");
}

class GatewayClient : public ExternalStory {
 protected:
  Exchange chat(std::string_view prompt, std::string_view user = "ana") {
    return send_as(
        world.processes.back().token, "v1/chat/completions",
        fmt::format(R"({{"user": "{}", "messages": [{{"role": "user", "content": "{}"}}]}})", user, prompt));
  }
  // Waits for the provider.
  std::string reply_to(const Exchange& exchange) {
    pass(2s);
    return to_json(*exchange.reply);
  }
};

TEST_F(GatewayClient, RequestsReplayInAnyOrderWhateverTheirLabels) {
  start_job(", model: main");
  reply_to(chat("one"));
  reply_to(chat("two"));
  fail_and_retry();

  EXPECT_EQ(reply_to(chat("two", "ben")), R"({"answer":2})");
  EXPECT_EQ(reply_to(chat("one", "ben")), R"({"answer":1})");
  EXPECT_EQ(world.asked("gateway"), 2);
}

TEST_F(GatewayClient, AnAnswerThatComesAfterTheProcessHasEndedIsKept) {
  start_job(", model: main");
  chat("one");
  fail_and_retry();

  EXPECT_EQ(reply_to(chat("one")), R"({"answer":1})");
}

TEST_F(GatewayClient, AClientThatAsksAgainGetsTheAnswerThatIsOnItsWay) {
  start_job(", model: main");
  chat("one").connection->hang_up();

  EXPECT_EQ(reply_to(chat("one")), R"({"answer":1})");
  EXPECT_EQ(world.asked("gateway"), 1);
}

TEST_F(GatewayClient, ALimitStopsTheProcessAndFailsTheTask) {
  start_job(", model: main, limits: {turns: 1}");
  reply_to(chat("one"));
  EXPECT_TRUE(contains(reply_to(chat("two")), "turns"));
  exit_with(0);

  EXPECT_EQ(world.asked("gateway"), 1);
  EXPECT_EQ(state("job"), "failed");
}

}  // namespace
}  // namespace perdure
