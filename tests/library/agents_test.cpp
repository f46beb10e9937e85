#include <cmath>

#include "tests/library/shop.hpp"

namespace perdure::v1 {
namespace {

class LibraryAgents : public Shop {
 public:
  testing::AssertionResult invalid(const std::string& part, const std::function<void(Agent&)>& change) {
    Agent agent = checkout();
    change(agent);
    const auto result = run(agent, "Buy.");
    EXPECT_TRUE(requests.empty());
    return refused(result, "InvalidAgentError", part);
  }
};

TEST_F(LibraryAgents, BadNamesAreRefused) {
  EXPECT_TRUE(invalid(R"(agent "" does not have a valid name)", [](Agent& agent) { agent.name = ""; }));
  EXPECT_TRUE(invalid("send mail", [](Agent& agent) { agent.tools[0].name = "send mail"; }));
  EXPECT_TRUE(invalid("two tools named ship", [](Agent& agent) { agent.tools[0].name = "ship"; }));
  EXPECT_TRUE(invalid("has the name of a tool", [](Agent& agent) { agent.tools[0].name = "checkout"; }));
  EXPECT_TRUE(invalid("checkout -> checkout", [&](Agent& agent) { agent.agents = {checkout()}; }));
  EXPECT_TRUE(invalid("another guardrail", [](Agent& agent) {
    agent.guardrails.assign(2, {"vet", Stage::kInput, [](const std::string&) { return Verdict::pass(); }});
  }));
}

TEST_F(LibraryAgents, BadToolsAndRulesAreRefused) {
  EXPECT_TRUE(invalid(R"(tool "charge": "parameters" is not JSON)",
                      [](Agent& agent) { agent.tools[0].parameters = "{"; }));
  EXPECT_TRUE(invalid("JSON Schema of an object", [](Agent& agent) { agent.tools[0].parameters = "[]"; }));
  EXPECT_TRUE(invalid("numbr", [](Agent& agent) {
    agent.tools[0].parameters = R"({"type": "object", "properties": {"a": {"type": "numbr"}}})";
  }));
  EXPECT_TRUE(invalid(R"(tool "ship" has no function)", [](Agent& agent) { agent.tools[1].function = {}; }));
  EXPECT_TRUE(
      invalid("without its predicate", [](Agent& agent) { agent.tools[1].approval = Approval::when({}); }));
  EXPECT_TRUE(
      invalid("without its callback", [](Agent& agent) { agent.tools[1].approval = Approval::ask({}); }));
  EXPECT_TRUE(
      invalid(R"(guardrail "vet" has no function)", [](Agent& agent) { agent.guardrails = {{"vet"}}; }));
  EXPECT_TRUE(invalid(R"(did you mean "turns")", [](Agent& agent) { agent.stop_when = "turn > 3"; }));
}

TEST_F(LibraryAgents, BadModelsAndLimitsAreRefused) {
  EXPECT_TRUE(invalid("either an `api`", [](Agent& agent) { agent.model = {}; }));
  EXPECT_TRUE(invalid("either an `api`", [](Agent& agent) { agent.model = {"code", "m"}; }));
  EXPECT_TRUE(invalid("either an `api`", [](Agent& agent) { agent.model.api = "openai-chat"; }));
  EXPECT_TRUE(
      invalid("openai-chat", [](Agent& agent) { agent.model = {"openai_chat", "m", "http://127.0.0.1:1"}; }));
  EXPECT_TRUE(invalid("http://", [](Agent& agent) { agent.model = {"openai-chat", "m", "127.0.0.1:1"}; }));
  EXPECT_TRUE(invalid("looks like a key itself", [](Agent& agent) { agent.model.api_key_env = "sk-123"; }));
  EXPECT_TRUE(invalid("turns", [](Agent& agent) { agent.limits.turns = 0; }));
  EXPECT_TRUE(invalid("price", [](Agent& agent) { agent.limits.cost = 1; }));
  EXPECT_TRUE(invalid("cost", [](Agent& agent) {
    agent.model.price = Price();
    agent.limits.cost = std::nan("");
  }));
  EXPECT_TRUE(invalid("give them to the outermost", [&](Agent& agent) {
    agent.agents = {{.name = "aide", .model = script({}), .limits = {.turns = 1}}};
  }));
}

TEST_F(LibraryAgents, AgentsShareCopiesOfAToolButNotItsName) {
  EXPECT_TRUE(invalid("two different tools", [&](Agent& agent) {
    agent.agents = {{.name = "aide", .model = script({}), .tools = {tool("charge")}}};
  }));
  EXPECT_TRUE(invalid("two different agents", [&](Agent& agent) {
    const Agent aide{.name = "aide", .model = script({})};
    agent.agents = {{.name = "aide", .model = script({})},
                    {.name = "boss", .model = script({}), .agents = {aide}}};
  }));
  Tool note = tool("note");
  note.repeat = v1::Repeat::kAllow;
  const Agent aide{.name = "aide", .model = script({calls("note"), says("Noted.")}), .tools = {note}};
  const Agent boss{.name = "boss",
                   .model = script({calls("note"), calls("aide", R"({"input": "Go."})"), says("Done.")}),
                   .tools = {note},
                   .agents = {aide, {.name = "deputy", .model = script({}), .agents = {aide}}}};
  EXPECT_EQ(must(run(boss, "Go.")).output, "Done.");
  EXPECT_EQ(count("note"), 2U);
}

TEST_F(LibraryAgents, ArgumentsThatDoNotFitNeverReachTheTool) {
  Agent agent = checkout();
  agent.model = script({calls("ship", R"({"amount": "two"})"), says("Sorry.")});
  const RunResult result = must(run(agent, "Buy."));
  EXPECT_EQ(result.output, "Sorry.");
  EXPECT_TRUE(mentions(result.items.at(2).text, "invalid_arguments"));
  EXPECT_EQ(count("ship"), 0U);
}

TEST_F(LibraryAgents, AModelThatThrowsOrAnswersBadlyFailsTheRun) {
  EXPECT_EQ(must(run({.name = "a", .model = script({})}, "Hi.")).error.value().type, "ModelUnavailableError");
  EXPECT_EQ(must(run({.name = "a", .model = script({calls("")})}, "Hi.")).error.value().type,
            "ModelResponseError");
}

}  // namespace
}  // namespace perdure::v1
