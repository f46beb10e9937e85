// A fork takes what its source recorded and makes no effect, and a replay makes no request at all.

#include <fmt/format.h>

#include <random>

#include "tests/stories/dags.hpp"
#include "tests/stories/external_story.hpp"
#include "tests/stories/forking.hpp"
#include "tests/stories/served.hpp"

namespace perdure {
namespace {

class Forks : public Forking<Served> {};
class ForksOfProcesses : public Forking<ExternalStory> {};

TEST_F(Forks, OfAnUnchangedRunReachesNobodyAndEndsTheSame) {
  start(kSupportDag);
  const std::size_t received = world.received.size();

  const Json fork = fork_as("f");

  EXPECT_EQ(states_of(fork), "settle:success report:success");
  EXPECT_EQ(steps_of("f"), "main:copied lookup:copied main:copied refund:copied main:copied");
  EXPECT_EQ(world.received.size(), received);
  EXPECT_EQ(world.requests.size(), 3U);
  EXPECT_EQ(fork.at("saved"), status().at("usage"));
  EXPECT_EQ(fork.at("usage").at("model_calls"), 0);
  EXPECT_EQ(fork.at("usage").at("tool_calls"), 0);
  const Json diff = peek("runs/r/diff/f");
  EXPECT_EQ(to_json(diff.at("changed")), "[]");
  EXPECT_EQ(diff.at("first").at("usage"), diff.at("second").at("usage"));
  EXPECT_EQ(replayed(), "same");
  EXPECT_EQ(replay_verdict().requests, 6U);
  EXPECT_EQ(replayed("f"), "same");
}

TEST_F(Forks, ANewPromptIsAskedAndEqualCallsGetTheirRecordedResults) {
  start(kSupportDag);
  const std::string told = world.told.at("main:3");
  edit("Be kind.", "Be brief.");

  EXPECT_TRUE(contains(replayed(), "settle 1: the request to the model (support) would differ"));
  EXPECT_TRUE(contains(replayed(), "-instructions: \"Be kind.\"\n+instructions: \"Be brief.\"\n"));
  EXPECT_EQ(states_of(fork_as("f")), "settle:success report:success");

  EXPECT_EQ(steps_of("f"), "main:live lookup:copied main:live refund:copied main:live");
  EXPECT_EQ(world.told.at("main:3"), told);
  EXPECT_EQ(order(), "lookuprefundreport");
}

TEST_F(Forks, StopsAtAnotherEffectAndAForkOfItPaysForNothingTwice) {
  start(edited(kSupportDag, "retries: 3", "retries: 3, allow_failure: true"));
  edit("Be kind.", "Be brief.");
  edit("order: 17", "order: 18");
  edit("amount: 85", "amount: 90");

  const Json stopped = fork_as("f");

  EXPECT_EQ(states_of(stopped), "settle:failed report:upstream_failed");
  EXPECT_TRUE(contains(first_error_of(stopped),
                       R"(ForkStoppedError: refund (support) has no recorded result for {"amount":90})"));
  EXPECT_TRUE(contains(first_error_of(stopped), "perdure fork f --pretend 'refund=RESULT'"));
  EXPECT_EQ(steps_of("f"), "main:live lookup:live main:live refund:stopped");
  EXPECT_EQ(changes_to("f"), R"(["state","calls","output"])");
  EXPECT_EQ(post("runs/f/retry", R"({"dry_run": true})").at("tasks").at(0).at("error").at("type"),
            "ForkStoppedError");
  post("runs/f/retry");

  EXPECT_EQ(states_of(fork_as("g", R"(, "pretend": {"refund": "re_1"})", "f")),
            "settle:success report:success");
  EXPECT_EQ(steps_of("g"), "main:copied lookup:copied main:copied refund:pretended main:live");
  EXPECT_TRUE(world.told.at("main:3").ends_with("|re_1|"));
  EXPECT_EQ(replayed("g"), "same");
  fork_as("h", R"(, "pretend": {"refund": "re_2"})", "g");
  EXPECT_TRUE(world.told.at("main:3").ends_with("|re_2|"));
  EXPECT_EQ(order(), "lookuprefundreportlookup");
}

TEST_F(Forks, ACallThatWouldGoElsewhereIsNotEqual) {
  start(
      edited(edited(kSupportDag, "[lookup], effect", "[lookup, '{{ params.shop }}', '{{ run.id }}'], effect"),
             "models:", "params: {shop: a}\nmodels:"));
  fork_as("same");
  fork_as("f", R"(, "params": {"shop": "b"})");
  EXPECT_EQ(steps_of("same"), "main:copied lookup:copied main:copied refund:copied main:copied");
  EXPECT_EQ(steps_of("f"), "main:copied lookup:live main:live refund:copied main:live");

  edit("[refund], timeout", "[refund, --all], timeout");
  EXPECT_TRUE(contains(replayed(), "settle 4: the call of refund (support) would differ"));
  fork_as("g");
  EXPECT_EQ(steps_of("g"), "main:copied lookup:copied main:copied refund:stopped");
}

TEST_F(Forks, EachRecordedResultIsGivenOnce) {
  start(kSupportDag);
  edit("Be kind.", "Be brief.");
  edit("{tool: lookup, arguments: {order: 17}}", "{tool: refund, arguments: {amount: 85}}");
  fork_as("f");
  EXPECT_EQ(steps_of("f"), "main:live refund:copied main:live refund:stopped");
}

TEST_F(Forks, FromAStepOnTheModelIsAskedAnew) {
  start(kSupportDag);
  fork_as("f", R"(, "from_step": 3)");
  fork_as("g", R"(, "from_step": 1, "task": "report")");
  fork_as("h", R"(, "from_step": 5)", "g");
  EXPECT_EQ(steps_of("f"), "main:copied lookup:copied main:live refund:copied main:live");
  EXPECT_EQ(steps_of("g"), "main:copied lookup:copied main:copied refund:copied main:copied");
  EXPECT_EQ(steps_of("h"), "main:copied lookup:copied main:copied refund:copied main:live");
  EXPECT_TRUE(contains(refusal_of(fork_as("i", R"(, "from_step": 1, "task": "setle")")), "did you mean"));
}

TEST_F(Forks, AChangedCommandRunsOnlyIfItIsNamedLive) {
  start("tasks: {a: {command: [a]}, b: {command: [b], effect: once}}");
  edit("[a]", "[a, -v]");

  EXPECT_TRUE(contains(first_error_of(fork_as("f")), "or `--live a`"));
  EXPECT_EQ(fork_as("g", R"(, "pretend": {"a": "ok"})").at("tasks").at(0).at("output"), "ok");
  EXPECT_TRUE(contains(refusal_of(fork_as("h", R"(, "live": ["b"])")), "it has an effect"));
  EXPECT_EQ(order(), "ab");
  EXPECT_EQ(states_of(fork_as("i", R"(, "live": ["a"])")), "a:success b:success");
  EXPECT_EQ(order(), "aba");
}

TEST_F(Forks, APlainTaskEndsAsItDidInTheSource) {
  world.next["text"] = {{.output = "two lines\n\n"}};
  world.next["json"] = {{.output = R"({"n": 1})"}};
  world.next["probe"] = {{.delivery = Delivery::kErrored}};
  serve();
  start(R"(tasks:
  text: {command: [text]}
  json: {command: [json], output: json}
  probe: {command: [probe], allow_failure: true}
  paid: {wait_for: {signal: payment, timeout: 1m, on_timeout: skip}}
  nap: {sleep: 1m}
  ship: {command: [ship], depends_on: paid})");
  pass(2min);
  const std::string calls = order();

  EXPECT_EQ(states_of(fork_as("f")),
            "text:success json:success probe:failed paid:skipped nap:success ship:skipped");
  EXPECT_EQ(changes_to("f"), "[]");
  EXPECT_EQ(replayed(), "same");
  edit("sleep: 1m", "sleep: 3d");
  EXPECT_EQ(fork_as("g").at("state"), "success");
  EXPECT_EQ(order(), calls);
}

TEST_F(Forks, PeoplesDecisionsAreCopiedAndNobodyIsAsked) {
  const std::string gated = edited(kSupportDag, "timeout: 1m", "approval: always");
  start(gated);
  EXPECT_EQ(replayed(), "same");
  EXPECT_TRUE(contains(first_error_of(fork_as("early")), "ForkStoppedError"));
  EXPECT_EQ(inbox().size(), 1U);
  approve(1, R"({"arguments": {"amount": 40}})");
  EXPECT_EQ(fork_as("f").at("state"), "success");
  EXPECT_EQ(steps_of("f"), "main:copied lookup:copied main:copied approval:copied refund:copied main:copied");
  EXPECT_EQ(replayed(), "same");

  start_over();
  start(gated);
  reject(1, R"({"note": "too much"})");
  edit("Be kind.", "Be brief.");
  world.told.clear();
  EXPECT_EQ(fork_as("f").at("state"), "success");
  EXPECT_TRUE(contains(world.told.at("main:3"), "too much"));
  EXPECT_EQ(changes_to("f"), "[]");
  write_dag(kSupportDag);
  EXPECT_TRUE(contains(replayed(), "-needs approval: true"));
  EXPECT_EQ(world.calls("refund"), 0);
}

TEST_F(Forks, AReadOrAGuardrailThatNeedsANewApprovalStops) {
  start(kSupportDag);
  edit("[lookup], effect: read", "[lookup, --all], effect: read, approval: always");
  EXPECT_TRUE(contains(first_error_of(fork_as("f")), "it needs an approval"));

  write_dag(edited(
      kSupportDag, "Be kind.,",
      "Be kind., guardrails: [{name: money, stage: output, match: Refunded, action: require_approval}],"));
  EXPECT_TRUE(contains(first_error_of(fork_as("g")), "--pretend 'money=approved'"));
  EXPECT_TRUE(contains(replayed(), "guardrail money (support) holds the output"));
  EXPECT_EQ(fork_as("h", R"(, "pretend": {"money": "approved"})").at("state"), "success");
  EXPECT_TRUE(inbox().empty());
  EXPECT_EQ(order(), "lookuprefundreport");
}

TEST_F(Forks, ACopiedAnswerThatIsBlockedIsAskedForAnew) {
  start(kSupportDag);
  edit("Be kind.,", "Be kind., guardrails: [{name: money, stage: output, match: Refunded}],");
  edit("- Refunded.", "- Done.");
  fork_as("f", R"(, "pretend": {"report": ""})");
  pass(1min);
  EXPECT_EQ(peek("runs/f").at("tasks").at(0).at("output"), "Done.");
  EXPECT_EQ(world.requests.size(), 4U);
}

TEST_F(Forks, TakesNoKeyOrPlaceAndTellsNobody) {
  engine->service.notifier.start(20s, [](const NotifyTrouble& trouble) { ADD_FAILURE() << trouble.message; });
  serve();
  start(R"(
max_active_runs: 1
concurrency: {key: all}
notify: [{on: [run_failed, run_success, task_failed], command: [chat]}]
params: {order: 1}
models: {main: {api: scripted, answers: [{calls: [{tool: refund, arguments: {order: "{{ params.order }}"}}]}, Done.]}}
tools: {refund: {command: [refund], key: "{{ args.order }}", parameters: {type: object, properties: {order: {}}}}}
agents: {support: {model: main, tools: [refund]}}
tasks:
  settle: {agent: support, prompt: "Order {{ params.order }}."}
  nap: {sleep: 1h, depends_on: settle})");
  ASSERT_EQ(run_state(), "waiting");

  EXPECT_EQ(fork_as("f", R"(, "params": {"order": 2}, "pretend": {"refund": "no"})").at("state"), "success");
  EXPECT_EQ(fork_as("g", R"(, "params": {"order": 3})").at("state"), "failed");
  EXPECT_EQ(order(), "refund");

  pass(2h);
  const JsonObject file{{"path", path()}, {"content", *read_input_file(path())}};
  post("runs", to_json(JsonObject{{"file", file}, {"params", JsonObject{{"order", 2}}}}));
  EXPECT_EQ(order(), "refundchatrefund");
}

TEST_F(Forks, ItsChildIsAForkOfTheSourcesChildAndItsStopIsTheParents) {
  put("child", kSupportDag);
  serve();
  start(R"(
models: {outer: {api: scripted, answers: [{calls: [{tool: delegate, arguments: {}}]}, Done.]}}
tools: {delegate: {dag: child}}
agents: {boss: {model: outer, tools: [delegate]}}
tasks: {settle: {agent: boss, prompt: Go.}})");
  ASSERT_EQ(run_state(), "success");

  const Json fork = fork_as("f");
  const Json child = peek("runs/" + json_to_text(fork.at("tasks").at(0).at("children").at(0)));
  EXPECT_EQ(fork.at("state"), "success");
  EXPECT_EQ(child.at("fork").at("of"), task("settle").at("children").at(0));
  EXPECT_EQ(world.requests.size(), 5U);
  EXPECT_EQ(replayed(), "same");

  put("child", edited(edited(kSupportDag, "Be kind.", "Be brief."), "amount: 85", "amount: 90"));
  EXPECT_TRUE(contains(first_error_of(fork_as("g")), "ForkStoppedError"));
  EXPECT_EQ(fork_as("h", R"(, "pretend": {"refund": "re_1"})", "g").at("state"), "success");
  EXPECT_EQ(world.asked("main:2"), 2);
  EXPECT_EQ(changes_to("h"), R"(["calls"])");
  EXPECT_EQ(order(), "lookuprefundreport");
}

TEST_F(Forks, AnMcpServerIsStartedOnlyIfItsRecordedListWillNotDo) {
  world.listings["files"] = R"([{"name": "read"}, {"name": "write"}])";
  start(R"(
models: {main: {api: scripted, answers: [{calls: [{tool: write, arguments: {}}]}, Done.]}}
tools: {files: {mcp: {command: [server], tools: {read: {effect: read}, write: {}}}}}
agents: {clerk: {model: main, tools: [files]}}
tasks: {settle: {agent: clerk, prompt: Go.}})");
  fork_as("f");
  EXPECT_EQ(replayed(), "same");
  edit("read: {effect: read}, ", "");
  EXPECT_TRUE(contains(replayed(), "the discovery of files would differ"));
  fork_as("g");

  EXPECT_EQ(steps_of("f"), "files:copied main:copied write:copied main:copied");
  EXPECT_EQ(steps_of("g"), "files:live main:live write:copied main:live");
  EXPECT_EQ(world.calls("files/write"), 1);
}

TEST_F(Forks, NeitherChecksNorUndoesAndTakesTheResultOfACallThatWasUndone) {
  world.next["report"] = {{.delivery = Delivery::kErrored}};
  start(edited(edited(kSupportDag, "timeout: 1m", "undo: {command: [take_back]}"),
               "models:", "on_failure: undo\nmodels:"));
  ASSERT_EQ(order(), "lookuprefundreporttake_back");

  EXPECT_EQ(states_of(fork_as("f")), "settle:success report:failed");

  EXPECT_EQ(steps_of("f"), "main:copied lookup:copied main:copied refund:copied main:copied");
  EXPECT_EQ(changes_to("f"), "[]");
  EXPECT_EQ(replayed(), "same");
  EXPECT_TRUE(contains(refusal_of(post("runs/f/undo")), "is a fork"));
  EXPECT_EQ(order(), "lookuprefundreporttake_back");
}

TEST_F(Forks, ARunThatSucceededAndWasUndoneIsTakenAsItWasBefore) {
  start(edited(kSupportDag, "timeout: 1m", "undo: {command: [take_back]}"));
  post("runs/r/undo");
  ASSERT_EQ(states_of(status()), "settle:cancelled report:success @undo:success");

  EXPECT_EQ(states_of(fork_as("f")), "settle:success report:success");

  EXPECT_EQ(changes_to("f"), "[]");
  EXPECT_EQ(replayed(), "same");
  EXPECT_EQ(order(), "lookuprefundreporttake_back");
}

TEST_F(Forks, AnIdIsNeverSharedWithARealRun) {
  start(kSupportDag);
  fork_as("f");
  const JsonObject file{{"path", path()}, {"content", kSupportDag}};

  EXPECT_TRUE(
      contains(refusal_of(post("runs", to_json(JsonObject{{"run_id", "f"}, {"file", file}}))), "is a fork"));
  EXPECT_TRUE(contains(refusal_of(fork_as("r")), "is not a fork"));
  EXPECT_TRUE(contains(refusal_of(fork_as("f", R"(, "from_step": 1)")), "other options"));
  EXPECT_EQ(fork_as("f").at("state"), "success");
}

TEST_F(Forks, ReplayNamesTasksThatComeGoOrWouldFail) {
  const std::string dag = R"(tasks:
  list: {value: [1, 2]}
  each: {command: [work, "{{ item }}"], for_each: "{{ tasks.list.output }}", depends_on: list}
  never: {command: [never], when: 1 > 2})";
  start(dag);
  const auto with = [&](std::string_view before, std::string_view after) {
    write_dag(edited(dag, before, after));
    return replayed();
  };
  EXPECT_EQ(with("value: [1, 2]", "value: [2, 1], retries: 1"), "same");
  EXPECT_TRUE(with("[1, 2]", "[1, 2, 3]").starts_with("each[3] 0: the task's call is new"));
  EXPECT_TRUE(with("[1, 2]", "[1]").starts_with("each[2] 1: the task's call would not be made"));
  EXPECT_TRUE(with("1 > 2", "2 > 1").starts_with("never 0: the task's call is new"));
  EXPECT_TRUE(
      with("[1, 2]", "'{{ 1 / 0 }}'").starts_with("list 0: the task would fail with ExpressionError"));
}

TEST_F(Forks, ReplayFollowsARunThatWasMarkedOrCleared) {
  world.next["a"] = {{.delivery = Delivery::kErrored}};
  start("tasks: {a: {command: [a]}, b: {command: [b, '{{ tasks.a.output }}'], depends_on: a}}");
  EXPECT_EQ(replayed(), "same");
  post("runs/r/tasks/a/mark", R"({"state": "success", "output": "by hand"})");
  EXPECT_EQ(replayed(), "same");
  edit("[b,", "[c,");
  EXPECT_TRUE(contains(replayed(), R"(+  command: ["c","by hand"])"));
  clear(R"({"task": "b"})");
  EXPECT_EQ(replayed(), "same");
}

std::string edited_by_chance(std::string dag, std::mt19937& dice) {
  const std::vector<std::pair<std::string, std::string>> edits{
      {"prompt: Go.", "prompt: Now."},
      {"Search.", "Look."},
      {"amount: 85", "amount: 90"},
      {"to: ops", "to: all"},
      {"input: b", "input: c"},
      {"[note]}", "[note, -v]}"},
      {"[ship]", "[ship, -v]"},
      {"[ship, -v], effect: once", "[ship, -v]"},
      {"command: [refund]", "approval: always, command: [refund]"},
      {"{tool: lookup, arguments: {}}", "{tool: lookup, arguments: {deep: true}}"},
      {"{tool: file, arguments: {}}", "{tool: file, arguments: {}}, {tool: file, arguments: {n: 2}}"}};
  for (const auto& [old_text, new_text] : edits) {
    if (dice() % 5 == 0 && dag.find(old_text) != std::string::npos && dag.find(new_text) == std::string::npos)
      dag = edited(dag, old_text, new_text);
  }
  return dag;
}

class ForksByChance : public Forks {
 protected:
  std::string start_by_chance(std::mt19937& dice) {
    for (const std::string& tool : effects) {
      if (dice() % 8 == 0)
        world.next[tool] = {{.delivery = dice() % 2 == 0 ? Delivery::kErrored : Delivery::kUnknown}};
    }
    std::string dag = kTeamDag;
    if (dice() % 3 == 0) dag = edited(dag, "parallel: true", "approval: always");
    start(dag);
    if (!inbox().empty() && dice() % 2 == 0) dice() % 2 == 0 ? approve(1) : reject(1);
    return dag;
  }

  void fork_by_chance(const std::string& id, const std::string& source, std::mt19937& dice) {
    const bool crashes = dice() % 3 == 0;
    if (crashes) world.next["lookup"] = {{.takes = 10s}};
    const std::string pretend =
        fmt::format(R"(, "pretend": {{"{}": "ok"}})", effects[dice() % effects.size()]);
    ASSERT_EQ(refusal_of(fork_as(id, pretend, source)), "");
    if (crashes) crash();
    post("runs/" + id + "/resume");
    pass(1min);
    if (dice() % 2 == 0)
      post("runs/" + id + (dice() % 2 == 0 ? "/retry" : "/clear"), R"({"repeat_effects": true})");
    pass(1min);
  }

  const std::vector<std::string> effects{"note", "mail", "file", "refund", "ship"};
};

// The receivers know nothing of forks: they only count.
TEST_F(ForksByChance, NoForkOrReplayMakesAnEffectWhateverIsEdited) {
  int stopped = 0;
  int succeeded = 0;
  for (unsigned seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 dice(seed);
    start_over();
    std::string dag = start_by_chance(dice);
    pass(1min);
    ASSERT_EQ(replayed(), "same");
    const auto acted = [&] {
      return world.received.size() - static_cast<std::size_t>(world.calls("lookup"));
    };
    const std::size_t before = acted();
    const std::size_t questions = inbox().size();

    std::string source = "r";
    for (const std::string id : {"f", "g", "h"}) {
      dag = edited_by_chance(dag, dice);
      write_dag(dag);
      const std::size_t requests = world.requests.size() + world.received.size();
      replayed(source);
      ASSERT_EQ(world.requests.size() + world.received.size(), requests);
      fork_by_chance(id, source, dice);
      const Json fork = peek("runs/" + id);
      ++(fork.at("state") == "success" ? succeeded : stopped);
      ASSERT_TRUE(fork.at("state") == "success" || contains(to_json(fork), "ForkStoppedError"))
          << to_json(fork);
      ASSERT_EQ(acted(), before);
      ASSERT_EQ(inbox().size(), questions);
      if (dice() % 2 == 0) source = id;
    }
  }
  EXPECT_GT(stopped, 10);
  EXPECT_GT(succeeded, 10);
}

TEST_F(ForksOfProcesses, ALiveProcessGetsRecordedStepsAndIsStoppedAtANewEffect) {
  start_job();
  call(refund(17, in(answer("hello", {17}), 1)));
  exit_with(0);
  EXPECT_EQ(replay_verdict().unchecked, std::vector<std::string>{"job"});
  EXPECT_EQ(fork_as("whole").at("state"), "success");
  EXPECT_EQ(changes_to("whole"), "[]");
  ASSERT_EQ(world.processes.size(), 1U);

  fork_as("f", R"(, "live": ["job"])");
  EXPECT_EQ(verdict_of(answer("hello", {17})), "replay");
  const Json asked = answer("hello again", {17, 18});
  EXPECT_EQ(result_of(call(refund(17, in(asked, 1)))), "result1");
  EXPECT_EQ(verdict_of(call(refund(18, in(asked, 2)))), "wait");
  exit_with(0);

  EXPECT_TRUE(contains(first_error_of(peek("runs/f")), "ForkStoppedError"));
  EXPECT_EQ(effects, "refund17");
  EXPECT_EQ(answers_paid_for, 2);
}

}  // namespace
}  // namespace perdure
