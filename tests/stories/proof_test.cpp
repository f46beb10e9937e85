// Only proof says that a call did not act.

#include "tests/stories/cashier.hpp"

namespace perdure {
namespace {

using Proof = Cashier;

constexpr const char* kOnceTask = "tasks: {pay: {command: [pay], effect: once, retries: 2, retry_delay: 0}}";

TEST_F(Proof, AOnceTaskIsRetriedOnlyWithItOrAtAPersonsWord) {
  for (const Delivery delivery : {Delivery::kErrored, Delivery::kObjected}) {
    start_over();
    world.next["pay"] = {{.delivery = delivery}};
    start(kOnceTask);
    crash();
    resume();
    EXPECT_TRUE(contains(error("pay"), "may have acted first"));
    EXPECT_EQ(journal("pay").at("effects").at(0).at("state"), "failed");
    EXPECT_EQ(retry(R"({"dry_run":true})").at("tasks").at(0).at("effects").at(0).at("fate"), "runs_again");
    EXPECT_EQ(world.calls("pay"), 1);
    retry();
    EXPECT_EQ(run_state(), "success");
    EXPECT_EQ(world.received.at(1).key, world.received.at(0).key);
  }
}

TEST_F(Proof, IsARefusalOrWhatTheFileDeclares) {
  world.next["pay"] = {{.delivery = Delivery::kRefused}};
  start(kOnceTask);
  EXPECT_EQ(run_state(), "success");
  start_over();
  world.next["pay"] = {{.delivery = Delivery::kErrored}, {.delivery = Delivery::kUnknown}};
  start(edited(kOnceTask, "retries", "on_error: fail, retries"));
  EXPECT_EQ(world.calls("pay"), 2);
  EXPECT_EQ(inbox().at(0).at("kind"), "outcome_unknown");
}

TEST_F(Proof, ACallInDoubtStaysSoWhateverItsResendGets) {
  for (const Delivery resend : {Delivery::kObjected, Delivery::kErrored, Delivery::kRefused}) {
    for (const std::string rules : {", effect: idempotent", ", effect: idempotent, on_error: fail"}) {
      start_over();
      world.next["pay"] = {{.delivery = Delivery::kUnknown}, {.delivery = resend}, {.delivery = resend}};
      start(edited(dag({{kPay}}, rules), "retries: 1", "retries: 0"));
      pass(5s);
      EXPECT_TRUE(contains(error("settle"), "may have run in step 2"));
      EXPECT_EQ(world.asked("main:2"), 0);
      EXPECT_EQ(journal("settle").at("effects").at(0).at("state"), "unknown");
      retry();
      EXPECT_EQ(run_state(), "success");
      ASSERT_EQ(world.received.size(), 4U);
      for (const World::Received& call : world.received) EXPECT_EQ(call.key, world.received[0].key);
    }
  }
}

TEST_F(Proof, WithoutItAKeyStaysTakenEvenAfterAPurge) {
  const auto second_run_asks = [&](Delivery delivery, bool purge) {
    start_over();
    world.next["pay"] = {{.delivery = delivery}};
    const std::string text = dag({{kPay}}, ", key: '{{ args.order }}', repeat: allow");
    start(text);
    EXPECT_EQ(purge ? refusal_of(post("purge", R"({"run_id":"r"})")) : "", "");
    crash();
    const JsonObject file{{"path", folder + "/dag.yaml"}, {"content", text}};
    post("runs", to_json(JsonObject{{"run_id", "s"}, {"file", file}}));
    return world.calls("pay") == 1 && contains(question(), "may have acted before it failed for the key");
  };
  for (const bool purge : {false, true}) {
    EXPECT_TRUE(second_run_asks(Delivery::kErrored, purge));
    EXPECT_TRUE(second_run_asks(Delivery::kObjected, purge));
    EXPECT_FALSE(second_run_asks(Delivery::kRefused, purge));
    EXPECT_EQ(world.calls("pay"), 2);
  }
}

TEST_F(Proof, ARefusedResendDoesNotClearAnEarlierFailure) {
  world.next["pay"] = {{.delivery = Delivery::kErrored}, {.delivery = Delivery::kRefused}};
  start(edited(kOnceTask, "retries: 2", "retries: 0"));
  retry();
  EXPECT_EQ(journal("pay").at("effects").at(0).at("state"), "failed");
}

}  // namespace
}  // namespace perdure
