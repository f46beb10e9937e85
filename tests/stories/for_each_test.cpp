#include "tests/stories/dags.hpp"
#include "tests/stories/story.hpp"

namespace perdure {
namespace {

class ForEach : public Story {
 protected:
  void list_next(std::string items) { world.next["list"].push_back({.output = std::move(items)}); }

  static constexpr const char* kFanOut = R"(
tasks:
  list: {command: [list], output: json}
  pay:
    depends_on: list
    for_each: "{{ tasks.list.output }}"
    for_each_key: "{{ item.id }}"
    command: [pay]
    stdin: "{{ item.id }}"
    effect: once
  report: {depends_on: pay, trigger_rule: all_done, value: "{{ tasks.pay.instances }}"}
  sum: {depends_on: pay, value: "{{ tasks.pay.output }}"}
)";
};

TEST_F(ForEach, EachItemKeepsItsLedgerWhenTheListComesBackReordered) {
  list_next(R"([{"id":"a"},{"id":"b"},{"id":"c"}])");
  list_next(R"([{"id":"d"},{"id":"c"},{"id":"a"}])");
  list_next(R"([{"id":"b"}])");
  start(kFanOut);
  clear(R"({"task":"pay","upstream":true,"downstream":true})");
  crash();
  EXPECT_EQ(task("sum").at("output"), json_of(R"(["payd#4","payc#3","paya#1"])"));
  EXPECT_EQ(state("pay[b]"), "skipped");
  clear();
  EXPECT_EQ(task("sum").at("output"), json_of(R"(["payb#2"])"));
  EXPECT_EQ(world.calls("pay"), 4);
}

TEST_F(ForEach, RetryTakesOnlyTheFailedInstancesAndKeepsTheList) {
  for (const char* request : {"{}", R"({"task":"pay"})", R"({"task":"pay[b]"})"}) {
    start_over();
    list_next(R"([{"id":"a"},{"id":"b"}])");
    list_next("[]");
    world.next["pay"] = {{}, {.delivery = Delivery::kErrored}};
    start(kFanOut);
    EXPECT_TRUE(contains(error("pay"), "InstancesFailedError: 1 of 2 instances failed: pay[b]"));
    EXPECT_EQ(task("report").at("output").at(1).at("error").at("type"), "CommandFailedError");
    clear(R"({"task":"list"})");
    crash();
    retry(request);
    EXPECT_EQ(task("sum").at("output"), json_of(R"(["paya#1","payb#3"])")) << request;
    EXPECT_EQ(run_state(), "success");
  }
}

TEST_F(ForEach, AFailedInstanceCanBeRetriedWhileOthersRun) {
  list_next(R"([{"id":"a"},{"id":"b"}])");
  world.next["pay"] = {{.takes = 1h}, {.delivery = Delivery::kErrored}};
  start(kFanOut);
  retry(R"({"task":"pay"})");
  EXPECT_EQ(task("pay").at("instance_counts"), json_of(R"({"running":1,"success":1})"));
  pass(1h);
  EXPECT_EQ(run_state(), "success");
}

TEST_F(ForEach, AnUnknownOutcomeHoldsItsTaskEvenWhenItsItemIsGone) {
  list_next(R"([{"id":"a"},{"id":"b"}])");
  list_next(R"([{"id":"b"}])");
  world.next["pay"] = {{.delivery = Delivery::kUnknown}};
  start(kFanOut);
  EXPECT_EQ(inbox().at(0).at("item"), json_of(R"({"id":"a"})"));
  clear();
  EXPECT_EQ(run_state(), "failed");
  EXPECT_TRUE(contains(refusal_of(resolve_first("ran")), "reads task pay[a], whose output was lost"));
  post("interrupts/r-i1/resolve", R"({"outcome": "ran", "output": "paid"})");
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.calls("pay"), 2);
}

TEST_F(ForEach, AnInstanceThatIsClearedAloneTakesTheNewDefinition) {
  start("tasks: {t: {for_each: [a, b], command: [old]}, z: {depends_on: t, value: 1}}");
  edit("[old]", "[new]");
  clear(R"({"task":"t[b]"})");
  EXPECT_EQ(task("t").at("output"), json_of(R"(["old#1","new#1"])"));
}

TEST_F(ForEach, AListThatCannotBeUsedSaysWhy) {
  const std::vector<std::pair<std::string, std::string>> lists{
      {"{}", "must be a list, and is a map"},
      {R"([{"id":1},{"id":1}])", "items 1 and 2"},
      {R"([{"id":null}])", "not null"},
      {R"([{"id":"a\nb"}])", "one line"},
      {R"([{"id":1},{}])", "for_each_key of item 2"}};
  for (const auto& [list, why] : lists) {
    start_over();
    list_next(list);
    start(kFanOut);
    EXPECT_TRUE(contains(error("pay"), why));
    EXPECT_EQ(world.calls("pay"), 0);
  }
}

TEST_F(ForEach, OneItemTooManyIsRefused) {
  list_next(to_json(JsonArray(Limits::kItems + 1, Json(0))));
  start(kFanOut);
  EXPECT_TRUE(contains(error("pay"), "LimitExceededError"));
}

TEST_F(ForEach, AnEmptyListSkipsTheTask) {
  list_next("[]");
  start(kFanOut);
  EXPECT_EQ(state("sum"), "skipped");
  EXPECT_EQ(task("report").at("output"), JsonArray());
}

TEST_F(ForEach, KeysComeFromContentByDefault) {
  start("tasks: {t: {for_each: [a, a, 7, {n: 1}, two words], value: '{{ item }}', when: item != 7}}");
  EXPECT_EQ(state("t[a#2]"), "success");
  EXPECT_EQ(state("t[7]"), "skipped");
  EXPECT_EQ(state("t[2bfd14f43d17fc7c]"), "success");
  EXPECT_EQ(task("t").at("output"), json_of(R"(["a","a",null,{"n":1},"two words"])"));
}

TEST_F(ForEach, AllowFailureCoversItsInstances) {
  world.next["a"] = {{.delivery = Delivery::kErrored}};
  start("tasks: {t: {for_each: [1, 2], command: [a], allow_failure: true}, z: {depends_on: t, value: 1}}");
  EXPECT_EQ(state("z"), "success");
  EXPECT_EQ(run_state(), "success");
}

TEST_F(ForEach, GainingOrLosingItDoesNotRepeatAnEffectUnawares) {
  const std::string plain = "tasks: {t: {command: [pay], effect: once}}";
  const std::string fanned = edited(plain, "command", "for_each: [1], command");
  for (const auto& [before, after] : {std::pair(plain, fanned), std::pair(fanned, plain)}) {
    start_over();
    start(before);
    write_dag(after);
    EXPECT_TRUE(contains(refusal_of(clear()), "would run twice"));
    clear(R"({"repeat_effects":true})");
    EXPECT_EQ(run_state(), "success");
    EXPECT_EQ(world.calls("pay"), 2);
  }
}

TEST_F(ForEach, NorDoesChangingItsKey) {
  world.next["pay"] = {{}, {.delivery = Delivery::kErrored}};
  start("tasks: {t: {for_each: [{id: 1}, {id: 2}], command: [pay], effect: once}}");
  edit("command", "for_each_key: '{{ item.id }}', command");
  EXPECT_TRUE(contains(refusal_of(clear(R"({"only_failed":true})")), "would run twice"));
  EXPECT_EQ(world.calls("pay"), 2);
}

TEST_F(ForEach, ACrashAtAnyCommitPaysEachItemOnce) {
  const char* dag =
      "tasks: {t: {for_each: [a, b, c], command: [pay], stdin: '{{ item }}', effect: once, pool: one}}";
  for (int sync = 1; sync <= 4; ++sync) {
    start_over();
    engine->committer.fatal_sync = sync;
    start(dag);
    crash();
    start(dag);
    while (!inbox().empty()) resolve_first("ran");
    EXPECT_EQ(run_state(), "success");
    EXPECT_EQ(world.calls("pay"), 3);
  }
}

}  // namespace
}  // namespace perdure
