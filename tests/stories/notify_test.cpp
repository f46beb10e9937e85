#include <fmt/core.h>

#include <set>

#include "tests/stories/dags.hpp"
#include "tests/stories/served.hpp"

namespace perdure {
namespace {

constexpr const char* kNotifyingDag = R"(
notify: [{on: [interrupt, task_failed, run_failed, run_success], command: [chat]}]
models:
  main:
    api: scripted
    answers: [{calls: [{tool: refund, arguments: {amount: 850}}]}, Refunded.]
tools:
  refund: {command: [refund], approval: always}
agents:
  support: {model: main, tools: [refund]}
tasks:
  settle: {agent: support, prompt: Go., on_interrupt: wait}
)";

class Notifying : public Served {
 protected:
  Notifying() { start_sending(); }

  void start_sending() {
    const auto keep = [this](const NotifyTrouble& trouble) { troubles.push_back(trouble); };
    engine->service.notifier.start(20s, keep);
  }
  void restart() {
    crash();
    start_sending();
    pass(1s);
  }
  void plan(const std::string& receiver, std::size_t tries, const World::Behaviour& behaviour) {
    world.next[receiver].assign(tries, behaviour);
  }
  // A DAG of that many instances, which all fail at once.
  void start_failing(std::size_t items, std::string_view notify) {
    JsonArray list;
    for (std::size_t item = 0; item < items; ++item) list.emplace_back(item);
    start(fmt::format("notify: {}\ntasks: {{each: {{for_each: {}, value: '{{{{ item.absent }}}}'}}}}", notify,
                      to_json(list)));
  }

  JsonArray events(std::string_view receiver = "chat") const {
    JsonArray all;
    for (const World::Received& call : world.received) {
      if (call.tool == receiver) all.push_back(json_of(call.input));
    }
    return all;
  }
  // Such as "task_failed:settle run_failed:".
  std::string heard() const {
    std::string text;
    for (const Json& event : events())
      text +=
          fmt::format("{}{}:{}", text.empty() ? "" : " ", json_text(event, "type"), json_text(event, "task"));
    return text;
  }
  Json only_notification() {
    const JsonArray all = status().at("notifications").as_array();
    EXPECT_EQ(all.size(), 1U);
    return all.at(0);
  }
  std::size_t outbox_keys() const {
    return store->metadata_under("outbox/")->size() + store->metadata_under("due/")->size() +
           store->metadata_under("backlog/")->size();
  }

  static inline const World::Behaviour kRefuses{.delivery = Delivery::kErrored};
  static inline const World::Behaviour kHangs{.takes = 1h};
  std::vector<NotifyTrouble> troubles;
};

TEST_F(Notifying, AnInterruptSaysWhatIsAskedAndHowToAnswer) {
  start(kNotifyingDag);

  const Json event = events().at(0);
  EXPECT_EQ(event.as_object().size(), kEventMembers.size());
  EXPECT_EQ(json_text(event, "message"),
            R"(In run r of dag, refund (support) needs approval for {"amount":850}; approve or reject r-i1)");
  EXPECT_EQ(event.at("interrupt"), inbox().at(0));
  EXPECT_EQ(json_text(event, "id"), world.received.at(0).key);

  post("interrupts/r-i1/approve");
  EXPECT_EQ(heard(), "interrupt:settle run_success:");
  EXPECT_EQ(outbox_keys(), 0U);
  EXPECT_EQ(json_member(status(), "notifications"), nullptr);
}

TEST_F(Notifying, EachInterruptOfOneAnswerHasItsOwnEvent) {
  start(edited(kNotifyingDag, "{amount: 850}}", "{amount: 1}}, {tool: refund, arguments: {amount: 2}}"));
  ASSERT_EQ(events().size(), 2U);
  EXPECT_EQ(events()[0].at("interrupt"), inbox().at(0));
  EXPECT_EQ(events()[1].at("interrupt"), inbox().at(1));
  EXPECT_NE(events()[0].at("id"), events()[1].at("id"));
}

TEST_F(Notifying, OnlyTheFinalFailureIsTold) {
  plan("work", 3, kRefuses);
  start(R"(
notify: [{on: [task_failed, run_failed], command: [chat]}]
tasks: {a: {command: [work], retries: 2, retry_delay: 1s}, b: {depends_on: a, value: 1}})");
  pass(1min);

  EXPECT_EQ(world.calls("work"), 3);
  ASSERT_EQ(heard(), "task_failed:a run_failed:");
  EXPECT_EQ(events()[0].at("error"), task("a").at("error"));
  EXPECT_EQ(json_text(events()[1], "message"),
            "Run r of dag failed in task a with CommandFailedError: it went wrong");
}

TEST_F(Notifying, FailedInstancesAreToldWithTheirItemsAndTheirTaskIsNot) {
  start_failing(2, "[{on: task_failed, command: [chat]}]");
  ASSERT_EQ(heard(), "task_failed:each[0] task_failed:each[1]");
  EXPECT_EQ(events()[1].at("item"), 1);
}

TEST_F(Notifying, MarkingATaskFailedIsToldOnceAndCancellingIsNot) {
  const std::string dag =
      edited(edited(kNotifyingDag, "interrupt, ", ""), "prompt:", "for_each: [1, 2], prompt:");
  start(dag);
  post("runs/r/tasks/settle/mark", R"({"state": "failed"})");
  ASSERT_EQ(heard(), "task_failed:settle run_failed:");
  EXPECT_EQ(json_text(events()[0].at("error"), "message"), "marked by ana");

  start_over();
  start_sending();
  start(dag);
  post("runs/r/cancel");
  EXPECT_EQ(run_state(), "cancelled");
  EXPECT_EQ(heard(), "");
}

TEST_F(Notifying, SettlingOneOfTwoUnknownOutcomesIsNoNewFailure) {
  plan("refund", 2, {.delivery = Delivery::kUnknown});
  std::string dag =
      edited(kNotifyingDag, "{amount: 850}}", "{amount: 1}}, {tool: refund, arguments: {amount: 2}}");
  start(edited(edited(edited(dag, "approval: always", "parallel: true"), ", on_interrupt: wait", ""),
               ", run_failed", ""));
  resolve_first("ran");
  EXPECT_EQ(heard(), "interrupt:settle interrupt:settle task_failed:settle");
  EXPECT_TRUE(json_text(events().at(0), "message").ends_with("resolve r-i1"));
}

TEST_F(Notifying, TriesBackOffUpToACapAndKeepTheirScheduleThroughARestart) {
  plan("chat", 13, kRefuses);
  start(kNotifyingDag);
  pass(7s);  // Tries at 0, 1, 3 and 7 seconds.
  EXPECT_EQ(world.calls("chat"), 4);
  EXPECT_EQ(json_text(only_notification().at("error"), "message"), "it went wrong");

  restart();
  pass(5s);
  EXPECT_EQ(world.calls("chat"), 4);
  pass(2s);
  EXPECT_EQ(world.calls("chat"), 5);

  pass(1008s);  // The eleventh is at 1,023 seconds.
  EXPECT_EQ(world.calls("chat"), 11);
  pass(10min);
  EXPECT_EQ(world.calls("chat"), 12);
  pass(1h);
  EXPECT_EQ(world.calls("chat"), 14);
  EXPECT_EQ(outbox_keys(), 0U);
  for (const World::Received& call : world.received) EXPECT_EQ(call.input, world.received[0].input);
}

TEST_F(Notifying, RetryAfterIsHonouredUpToAnHour) {
  const Timestamp now = engine->loop.now();
  const auto due_after = [&](Duration asked) {
    return after_try({.created_at = now}, Failure{.retry_after = asked}, now).due - now;
  };
  EXPECT_EQ(due_after(90s), 90s);
  EXPECT_EQ(due_after(61min), 1h);
}

TEST_F(Notifying, ACrashAtAnyCommitLosesNothingAndSendsNothingUnrecorded) {
  for (const Death death : {Death::kBeforeWrite, Death::kAfterWrite, Death::kWriteFails}) {
    for (int sync = 1; sync <= 4; ++sync) {
      start_over();
      start_sending();
      engine->committer.fatal_sync = sync;
      engine->committer.death = death;
      start(kNotifyingDag);
      const bool is_recorded = !store->list({.with_interrupts = true})->empty();
      EXPECT_TRUE(is_recorded || events().empty());

      restart();
      start(kNotifyingDag);

      std::set<std::string> ids;
      for (const Json& event : events()) ids.emplace(json_text(event, "id"));
      EXPECT_EQ(ids.size(), 1U) << sync;
      EXPECT_EQ(outbox_keys(), 0U);
    }
  }
}

TEST_F(Notifying, ADeadReceiverCostsOneTryASecondAndHoldsUpNobodyElse) {
  plan("dead", 1000, kRefuses);
  start_failing(150, "[{on: task_failed, command: [dead]}, {on: task_failed, command: [chat]}]");
  pass(9s);
  EXPECT_EQ(run_state(), "failed");
  EXPECT_EQ(world.calls("chat"), 150);
  EXPECT_EQ(world.calls("dead"), 10);
  EXPECT_EQ(*count_pending_notifications(*store), 150U);
  EXPECT_EQ(status().at("notifications").as_array().size(), NotifyLimits::kShownPerRun);

  world.next.clear();
  restart();
  pass(2s);
  EXPECT_EQ(world.calls("dead"), 160);
  EXPECT_EQ(outbox_keys(), 0U);
}

TEST_F(Notifying, OneThatIsAlwaysRefusedDoesNotBlockThoseBehindIt) {
  plan("chat", 1, kRefuses);
  start_failing(3, "[{on: task_failed, command: [chat]}]");
  pass(2s);
  EXPECT_EQ(heard(), "task_failed:each[0] task_failed:each[1] task_failed:each[2] task_failed:each[0]");
}

TEST_F(Notifying, AReceiverThatWorksGetsFourAtOnce) {
  plan("chat", 9, kHangs);
  world.next["chat"].emplace_front();
  start_failing(10, "[{on: task_failed, command: [chat]}]");
  EXPECT_EQ(world.calls("chat"), 1 + 4);
}

TEST_F(Notifying, SixteenGoAtOnceAndReceiversThatFailGetHalfOfThose) {
  std::string notify = "[{on: run_success, command: [chat]}";
  for (int i = 0; i < 17; ++i) notify += fmt::format(", {{on: task_failed, command: [slow, '{}']}}", i);
  plan("slow", 1000, kHangs);
  start_failing(1, notify + "]");
  EXPECT_EQ(world.calls("slow"), 16);

  pass(40s);  // Those have timed out.
  EXPECT_EQ(world.calls("slow"), 17 + 8);
  post("runs/r/tasks/each/mark", R"({"state": "success"})");
  EXPECT_EQ(heard(), "run_success:");
}

TEST_F(Notifying, ItIsAbandonedInSightAfterAWeekAndTenTries) {
  plan("chat", 100, kRefuses);
  start(kNotifyingDag);
  crash();
  pass(24h * 7);
  restart();
  EXPECT_EQ(only_notification().at("state"), "pending");

  pass(24h);
  EXPECT_EQ(world.calls("chat"), 10);
  EXPECT_EQ(only_notification().at("state"), "abandoned");
  EXPECT_EQ(troubles.back().kind, NotifyTrouble::Kind::kLost);
  EXPECT_EQ(*count_pending_notifications(*store), 0U);
}

TEST_F(Notifying, ACommandThatCannotBeRenderedIsReportedAndTheRunGoesOn) {
  start(R"(
notify: [{on: run_success, command: [chat, "{{ event.interrupt.id }}"]}]
tasks: {a: {value: 1}})");
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(only_notification().at("state"), "abandoned");
  EXPECT_TRUE(json_text(only_notification().at("template_error"), "message").starts_with("notify[0]: "));
  ASSERT_EQ(troubles.size(), 1U);
  EXPECT_EQ(troubles[0].kind, NotifyTrouble::Kind::kLost);
}

TEST_F(Notifying, AProcessThatIsEndingLetsATryTakeItsTimeoutAndStartsNoOther) {
  plan("chat", 1, kHangs);
  start(kNotifyingDag);
  bool done = false;
  engine->service.notifier.when_done([&] { done = true; });
  pass(28s);
  EXPECT_FALSE(done);
  pass(2s);
  EXPECT_TRUE(done);

  engine->service.notifier.stop([] {});
  pass({});
  pass(1h);
  EXPECT_EQ(world.calls("chat"), 1);
  EXPECT_EQ(troubles.back().kind, NotifyTrouble::Kind::kLeft);
}

TEST_F(Notifying, ItStaysForARunThatAReceiverMovesOnAndTellsOfItsEnd) {
  plan("chat", 1, {.takes = 5s});
  plan("refund", 1, {.takes = 1min});
  start(kNotifyingDag);
  bool done = false;
  engine->service.notifier.when_done([&] { done = true; });
  post("interrupts/r-i1/approve");
  pass(58s);
  EXPECT_FALSE(done);
  pass(2s);
  EXPECT_TRUE(done);
  EXPECT_EQ(heard(), "interrupt:settle run_success:");
}

}  // namespace
}  // namespace perdure
