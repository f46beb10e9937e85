#include "tests/library/shop.hpp"

namespace perdure::v1 {
namespace {

class LibraryItems : public ShopWithStore {};
PERDURE_ON_BOTH_STORES(LibraryItems);

TEST_P(LibraryItems, TheListOnlyGrows) {
  Tool free = tool("free");
  free.parallel = true;
  const Agent agent{.name = "clerk",
                    .model = script({{.text = "Wait.", .calls = {{"gated"}, {"free"}}}, says("Done.")}),
                    .tools = {tool("gated", Approval::always()), free}};
  const std::vector<Item> paused = start(agent).items;
  const std::vector<Item> done = go_on(agent, Decision::approve("ok")).items;
  EXPECT_EQ(outline(done),
            (Texts{"user: Buy.", "assistant: Wait.", "call gated", "call free", "result: free done",
                   "approved gated: ok", "result: gated done", "assistant: Done."}));
  EXPECT_EQ(paused, std::vector(done.begin(), done.begin() + 5));
  EXPECT_NE(done[2].call_id, done[3].call_id);
  EXPECT_EQ((Texts{done[4].call_id, done[5].call_id, done[6].call_id}),
            (Texts{done[3].call_id, done[2].call_id, done[2].call_id}));
}

TEST_P(LibraryItems, AListStartsANewRunThatRepeatsNothing) {
  start(checkout());
  std::vector<Item> items = go_on(checkout(), Decision::approve()).items;
  items.push_back(Item::user("And a bell."));
  Agent agent = checkout();
  agent.model = script({{}, {}, {}, calls("ship"), says("Rung.")});
  Texts judged;
  agent.guardrails = {{"vet", Stage::kInput, [&](const std::string& text) {
                         judged.push_back(text);
                         return Verdict::pass();
                       }}};
  EXPECT_EQ(must(run(agent, items, store(), "r2")).status, Status::kAwaitingApproval);
  EXPECT_EQ(outline(requests.back().items),
            (Texts{"user: Buy.", "call charge", "result: charge done", "call ship", "result: ship done",
                   "assistant: Sold.", "user: And a bell."}));
  reopen();
  RunResult result = must(resume("r2", store(), agent, Decision::approve()));
  EXPECT_EQ(result.output, "Rung.");
  EXPECT_EQ(result.usage.model_calls, 2U);
  result.items.resize(items.size());
  EXPECT_EQ(result.items, items);
  EXPECT_EQ(judged, Texts{"And a bell."});
  EXPECT_EQ((std::vector{count("charge"), count("ship")}), (std::vector<std::size_t>{1, 2}));
}

TEST_P(LibraryItems, TheCallerCanSupplyAToolsResult) {
  std::vector<Item> items = start(checkout()).items;
  EXPECT_TRUE(refused(run(checkout(), items, store()), "UsageError", "the call of ship has no result"));
  items.push_back(Item::result(items.back().call_id, "collected in person"));
  EXPECT_EQ(must(run(checkout(), items, store())).output, "Sold.");
  EXPECT_EQ(requests.back().items.back().text, "collected in person");
  EXPECT_EQ((std::vector{count("charge"), count("ship")}), (std::vector<std::size_t>{1, 0}));
}

TEST_P(LibraryItems, AListThatNoModelCouldAnswerIsRefused) {
  const auto with = [&](std::vector<Item> items) { return run(checkout(), std::move(items), store()); };
  const Item hello = Item::user("Hi.");
  const Item call = Item::call("c1", "ship", "{}");
  const Item result = Item::result("c1", "ok");
  EXPECT_TRUE(refused(with({}), "UsageError", "must begin with a user's message"));
  EXPECT_TRUE(refused(with({call, result}), "UsageError", "must begin with a user's message"));
  EXPECT_TRUE(refused(with({hello, Item::assistant("Hi.")}), "UsageError", "nothing to answer"));
  EXPECT_TRUE(refused(with({hello, result}), "UsageError", "items[1]"));
  EXPECT_TRUE(refused(with({hello, call, hello}), "UsageError", "has no result"));
  EXPECT_TRUE(refused(with({hello, call, call}), "UsageError", "has the id \"c1\""));
  EXPECT_TRUE(refused(with({hello, call, result, result}), "UsageError", "already has a result"));
  EXPECT_TRUE(refused(with({hello, Item::call("", "ship", "{}")}), "UsageError", "needs a call_id"));
  EXPECT_TRUE(requests.empty());
}

TEST_P(LibraryItems, AStopRuleEndsAnAgentWithAToolsResult) {
  Agent inner = checkout();
  inner.stop_when = R"("charge" in called)";
  EXPECT_EQ(start(inner).output, "charge done");
  const Agent outer{.name = "manager",
                    .model = script({calls("checkout", R"({"input": "Go."})"), says("Good.")}),
                    .agents = {inner}};
  const RunResult result = must(run(outer, "Buy.", store()));
  EXPECT_EQ(result.items.at(2).text, "charge done");
  EXPECT_EQ(result.items.at(2), requests.back().items.back());
}

TEST_P(LibraryItems, TextStaysText) {
  Agent agent = checkout();
  agent.instructions = "Say {{ secrets.HOME }} and {{";
  agent.model.settings = R"({"stop": "{{ run.id }}"})";
  const std::string prompt("{{ x }}\0\n", 9);
  start(agent, prompt);
  go_on(agent, Decision::approve());
  EXPECT_EQ(requests.size(), 3U);
  EXPECT_EQ((Texts{requests[2].instructions, requests[2].settings, requests[2].items[0].text}),
            (Texts{agent.instructions, R"({"stop":"{{ run.id }}"})", prompt}));
}

}  // namespace
}  // namespace perdure::v1
