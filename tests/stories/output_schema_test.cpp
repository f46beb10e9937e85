#include "tests/stories/dags.hpp"
#include "tests/stories/served.hpp"

namespace perdure {
namespace {

constexpr const char* kVerdictSchema =
    "output_schema: {type: object, properties: {ok: {type: boolean}}, required: [ok]}";

class TypedAnswers : public Served {
 protected:
  static std::string answering(const std::string& answers, const std::string& keys = "") {
    return edited(edited(edited(kSupportDag, "- Refunded.", answers), "Be kind.,",
                         "Be kind., " + keys + kVerdictSchema + ","),
                  "retries: 3", "retries: 1, retry_delay: 0");
  }
};

TEST_F(TypedAnswers, ReachTheNextTaskAsValuesHoweverTheyAreWrapped) {
  for (const char* answer : {R"('{"ok": true}')", R"("```json\n{\"ok\": true}\n```")",
                             R"("<think>{</think>\n```\n{\"ok\": true}```")"}) {
    start_over();
    start(edited(answering(std::string("- ") + answer), "settle.output", "settle.output.ok"));
    EXPECT_EQ(task("settle").at("output"), json_of(R"({"ok":true})"));
    EXPECT_EQ(world.received.back().input, "true");
    EXPECT_TRUE(contains(system_prompt(world.sent.at("main:1")), R"("required":["ok"])"));
  }
}

TEST_F(TypedAnswers, ABadOneIsCorrectedAndTheCorrectionsReplay) {
  world.model_failures["main:5"] = {{FailureClass::kTransient, "E", ""}};
  start(answering("- Yes.\n      - '{\"ok\": 1}'\n      - '{\"ok\": false}'"));
  EXPECT_EQ(task("settle").at("output"), json_of(R"({"ok":false})"));
  const std::vector<Turn>& turns = world.sent.at("main:5").turns;
  EXPECT_TRUE(contains(turns.at(2).follow_up.text(), "it is not JSON"));
  EXPECT_TRUE(contains(turns.at(3).follow_up.text(), "ok: expected a boolean"));
  EXPECT_EQ(world.requests.size(), 6U);
}

TEST_F(TypedAnswers, AfterTheLastCorrectionARetryAsksOnlyForTheLastAnswer) {
  start(answering("- a\n      - b\n      - '{\"ok\": true}'", "output_retries: 1, "));
  EXPECT_TRUE(
      contains(error("settle"), "InvalidOutputError: after 1 correction, the final answer of support"));
  EXPECT_EQ(world.requests, (std::vector<std::string>{"main:1", "main:2", "main:3", "main:4", "main:4"}));
  EXPECT_EQ(order(), "lookuprefund");
}

TEST_F(TypedAnswers, AddingOrDroppingTheSchemaIsAnotherRequest) {
  start(answering("- a", "output_retries: 0, "));
  edit(std::string("output_retries: 0, ") + kVerdictSchema + ",", "");
  clear();
  EXPECT_TRUE(contains(to_json(journal("settle")), "the output schema changed"));
  EXPECT_EQ(world.calls("refund"), 1);
}

TEST_F(TypedAnswers, AnInnerAgentsIsCheckedBeforeItsCallerSeesIt) {
  start(edited(edited(kTeamDag, "Search.,", std::string("Search., ") + kVerdictSchema + ","), "Found.]",
               R"(Found., '{ "ok" : true }'])"));
  EXPECT_TRUE(world.told["outer:2"].starts_with(R"({"ok":true}|)"));
}

TEST_F(TypedAnswers, AResultThatIsStoppedOnMustFitToo) {
  start(answering("- a", "stop_when: turns == 2, "));
  EXPECT_TRUE(contains(error("settle"), "InvalidOutputError: the result of refund (support)"));
  EXPECT_EQ(task("settle").at("attempts"), 1);
}

}  // namespace
}  // namespace perdure
