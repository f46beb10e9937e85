// A new name for a tool or for a DAG's file must not let what was done be done again.

#include <fmt/core.h>

#include <filesystem>

#include "tests/stories/dags.hpp"
#include "tests/stories/served.hpp"

namespace perdure {
namespace {

class Renames : public Served {
 protected:
  static std::string refunding(std::string_view tool, std::string_view program = "refund",
                               std::string_view other_tool = "") {
    return fmt::format(R"(
params: {{order: 17}}
models: {{main: {{api: scripted, answers: [{{calls: [{{tool: {0}, arguments: {{order: "{{{{ params.order }}}}"}}}}]}}, Done.]}}}}
tools:
  {0}: {{command: [{1}], key: "{{{{ args.order }}}}", parameters: {{type: object, properties: {{order: {{}}}}}}}}
  {2}
agents: {{support: {{model: main, tools: [{0}]}}}}
tasks: {{settle: {{agent: support, prompt: Go., on_interrupt: wait}}}}
)",
                       tool, program, other_tool);
  }
  std::string settle(const std::string& id, int order = 17, std::string_view dag = "d") {
    const JsonObject body{{"dag", dag}, {"run_id", id}, {"params", JsonObject{{"order", order}}}};
    const std::string refusal = refusal_of(post("runs", to_json(body)));
    return refusal.empty() ? json_to_text(peek("runs/" + id).at("state")) : refusal;
  }
  void remove_file(const std::string& name) const { std::filesystem::remove(folder + "/" + name + ".yaml"); }
};

TEST_F(Renames, AToolsKeysFollowItsCommand) {
  put("d", refunding("refund"));
  serve();
  EXPECT_EQ(settle("a"), "success");
  restart_after(1min);
  put("d", refunding("issue_refund"));
  EXPECT_EQ(settle("b"), "waiting");
  EXPECT_EQ(inbox().at(0).at("earlier_call").at("run_id"), "a");
  EXPECT_EQ(world.calls("refund"), 1);
  EXPECT_EQ(settle("c", 18), "success");
  EXPECT_EQ(world.calls("refund"), 2);

  approve(1, "{}", "b");
  EXPECT_EQ(settle("d"), "success");
  EXPECT_EQ(world.calls("refund"), 3);
}

TEST_F(Renames, AndOutliveALaterChangeOfThatCommandAndAPurge) {
  put("d", refunding("refund"));
  serve();
  settle("a");
  put("d", refunding("issue_refund"));
  settle("b", 18);
  ASSERT_EQ(refusal_of(post("purge", R"({"run_id": "a"})")), "");
  put("d", refunding("issue_refund", "refund_anew"));
  EXPECT_EQ(settle("c"), "waiting");
  EXPECT_EQ(world.calls("refund_anew"), 0);
}

TEST_F(Renames, AnotherToolHasKeysOfItsOwn) {
  put("d", refunding("refund"));
  serve();
  settle("a");
  put("d", refunding("credit", "refund", "refund: {command: [refund]}"));
  EXPECT_EQ(settle("b"), "success");
  put("d", refunding("receipt", "mail"));
  EXPECT_EQ(settle("c"), "success");
}

TEST_F(Renames, AFileThatCatchesUpDoesNotRunUnderANewName) {
  const std::string dag =
      "schedule: '@daily'\ncatchup: true\nstart_date: 2026-02-01\nend_date: 2026-02-03\n"
      "tasks: {a: {command: [a]}}\n";
  put("old", dag);
  serve();
  pass(1min);
  remove_file("old");
  put("new", dag);
  pass(1min);
  restart_after(1min);
  const Json listed = peek("dags").at("dags").at(0);
  EXPECT_EQ(listed.at("runnable"), false);
  EXPECT_TRUE(contains(to_json(listed.at("errors")), "add `id: old`"));

  put("new", dag + "id: old");
  pass(1min);
  EXPECT_EQ(peek("dags/old").at("runnable"), true);
  EXPECT_EQ(world.calls("a"), 3);
  put("new", dag + "id: new");
  pass(1min);
  EXPECT_EQ(world.calls("a"), 6);
}

TEST_F(Renames, NorDoesOneThatHasTakenKeysButAnyOtherDoes) {
  const std::string harmless = "params: {order: 0}\ntasks: {a: {value: 1}}";
  put("d", refunding("refund"));
  put("plain", harmless);
  serve();
  settle("a");
  remove_file("d");
  remove_file("plain");
  restart_after(1min);
  put("e", refunding("refund"));
  put("simple", harmless);
  EXPECT_TRUE(contains(settle("b", 17, "e"), "under a new name"));
  EXPECT_EQ(settle("c", 17, "simple"), "success");

  put("d", refunding("refund"));
  EXPECT_EQ(settle("d"), "success");
  EXPECT_EQ(world.calls("refund"), 1);
}

}  // namespace
}  // namespace perdure
