#include <stdexcept>

#include "tests/library/shop.hpp"

namespace perdure::v1 {
namespace {

class LibraryPausing : public ShopWithStore {};
PERDURE_ON_BOTH_STORES(LibraryPausing);

TEST_P(LibraryPausing, ARunWithoutGatesCompletes) {
  const RunResult result = start(checkout(Approval::never()));
  EXPECT_EQ(result.status, Status::kCompleted);
  EXPECT_EQ(result.run_id, "r1");
  EXPECT_EQ(result.output, "Sold.");
  EXPECT_TRUE(result.pending.empty() && !result.error && !result.state);
  EXPECT_EQ(received["charge"], Texts{R"({"amount":850})"});
  EXPECT_EQ(result.usage.model_calls, 3U);
  EXPECT_EQ(result.usage.tool_calls, 2U);
  EXPECT_EQ(requests[0].instructions, "Sell.");
  EXPECT_EQ(requests[0].tools.at(1).name, "ship");
  EXPECT_TRUE(mentions(requests[0].tools.at(1).parameters, "amount"));
}

TEST_P(LibraryPausing, APauseCarriesTheCallAndNoOutputAndApprovingChargesNothingAgain) {
  const RunResult paused = start(checkout(Approval::always("it is heavy")));
  EXPECT_EQ(paused.status, Status::kAwaitingApproval);
  EXPECT_FALSE(paused.output || paused.error);
  ASSERT_EQ(paused.pending.size(), 1U);
  const Pending& call = paused.pending[0];
  EXPECT_EQ(call.kind, Pending::Kind::kApproval);
  EXPECT_EQ((Texts{call.id, call.agent, call.name, call.reason, call.arguments}),
            (Texts{"r1-i1", "checkout", "ship", "it is heavy", R"({"amount":2})"}));
  EXPECT_EQ(count("ship"), 0U);
  reopen();
  EXPECT_EQ(must(inspect("r1", store())).pending.at(0).id, "r1-i1");

  EXPECT_EQ(go_on(checkout(), Decision::approve()).output, "Sold.");
  EXPECT_EQ(count("charge"), 1U);
  EXPECT_EQ(count("ship"), 1U);
  EXPECT_EQ(requests.size(), 3U);
}

TEST_P(LibraryPausing, TheModelHearsOfARejection) {
  start(checkout());
  EXPECT_EQ(go_on(checkout(), Decision::reject("no stock")).status, Status::kCompleted);
  EXPECT_EQ(count("ship"), 0U);
  EXPECT_EQ(requests.back().items.back().text, R"({"error":"rejected","note":"no stock"})");
}

TEST_P(LibraryPausing, EditedArgumentsAreValidatedAgain) {
  start(checkout());
  Decision edit = Decision::approve();
  edit.arguments = R"({"amount": "one"})";
  EXPECT_TRUE(refused(resume("r1", store(), checkout(), edit), "UsageError", "do not fit ship"));
  edit.arguments = "{";
  EXPECT_TRUE(refused(resume("r1", store(), checkout(), edit), "UsageError", "not JSON"));
  edit.arguments = R"({"amount": 1})";
  const RunResult result = go_on(checkout(), edit);
  EXPECT_EQ(received["ship"], Texts{R"({"amount":1})"});
  EXPECT_TRUE(mentions(requests.back().items.back().text, "A person edited"));
  EXPECT_EQ(result.items.at(5), requests.back().items.back());
}

TEST_P(LibraryPausing, APredicateSeesTheArgumentsAndAsksIfItThrows) {
  const auto when = [&](const std::string& part) {
    const auto has_part = [part](const std::string& json) { return json.find(part) != std::string::npos; };
    return must(run(checkout(Approval::when(has_part, "it has " + part)), "Buy.", store()));
  };
  EXPECT_EQ(when("850").status, Status::kCompleted);
  EXPECT_EQ(when("2").pending.at(0).reason, "it has 2");
  const auto broken = [](const std::string&) -> bool { throw std::runtime_error("no rates"); };
  EXPECT_TRUE(mentions(start(checkout(Approval::when(broken))).pending.at(0).reason, "no rates"));
  EXPECT_EQ(count("ship"), 1U);
}

TEST_P(LibraryPausing, ACallbackDecidesOnTheSpotAndThatIsJournaled) {
  const auto yes = [](const Pending& call) { return Decision::approve("fine by " + call.arguments); };
  EXPECT_EQ(start(checkout(Approval::ask(yes))).output, "Sold.");
  reopen();
  const Item approval = must(inspect("r1", store())).items.at(4);
  EXPECT_TRUE(approval.approved);
  EXPECT_EQ((Texts{approval.text, approval.by}), (Texts{R"(fine by {"amount":2})", "callback"}));

  const auto no = [](const Pending&) { return Decision::reject("not today"); };
  EXPECT_EQ(must(run(checkout(Approval::ask(no)), "Buy.", store())).status, Status::kCompleted);
  EXPECT_TRUE(mentions(requests.back().items.back().text, "not today"));
  EXPECT_EQ(count("ship"), 1U);
}

TEST_P(LibraryPausing, ACallbackThatDoesNotDecideLeavesTheQuestionOpen) {
  const auto with = [&](Approval::Callback callback) {
    return must(run(checkout(Approval::ask(std::move(callback))), "Buy.", store())).pending.at(0).reason;
  };
  EXPECT_TRUE(
      mentions(with([](const Pending&) -> Decision { throw std::runtime_error("no tty"); }), "no tty"));
  EXPECT_TRUE(mentions(with([](const Pending&) { return Decision::ran(); }), "was refused"));
  EXPECT_EQ(start(checkout(Approval::ask([](const Pending&) { return std::nullopt; }))).status,
            Status::kAwaitingApproval);
  EXPECT_EQ(count("ship"), 0U);
  const Agent decisive = checkout(Approval::ask([](const Pending&) { return Decision::approve(); }));
  EXPECT_EQ(go_on(decisive, std::nullopt).output, "Sold.");
}

TEST_P(LibraryPausing, EachOfSeveralQuestionsIsAnsweredByItsId) {
  const Agent agent{.name = "clerk",
                    .model = script({{.calls = {{"free"}, {"a"}, {"b"}}}, says("Done.")}),
                    .tools = {tool("a", Approval::always()), tool("b", Approval::always()), tool("free")}};
  EXPECT_EQ(start(agent).pending.size(), 2U);
  EXPECT_EQ(count("free"), 1U);
  EXPECT_TRUE(refused(resume("r1", store(), agent, Decision::approve()), "UsageError",
                      "r1-i1 for a (clerk), r1-i2 for b (clerk)"));
  EXPECT_TRUE(
      refused(resume("r1", store(), agent, Decision::approve().on("r2-i1")), "NotFoundError", "r2-i1"));
  Decision second = Decision::approve().on("r1-i2");
  second.by = "ada";
  EXPECT_EQ(go_on(agent, second).pending.at(0).name, "a");
  EXPECT_TRUE(refused(resume("r1", store(), agent, Decision::reject().on("r1-i2")), "ConflictError", "ada"));
  EXPECT_EQ(go_on(agent, Decision::reject().on("r1-i1")).output, "Done.");
  EXPECT_EQ((std::vector{count("a"), count("b"), count("free")}), (std::vector<std::size_t>{0, 1, 1}));
}

TEST_P(LibraryPausing, AnInnerAgentPausesItsCaller) {
  const Agent manager{.name = "manager",
                      .model = script({calls("checkout", R"({"input": "Go."})"), says("Good.")}),
                      .agents = {checkout()}};
  EXPECT_EQ(start(manager).pending.at(0).agent, "checkout");
  const RunResult result = go_on(manager, Decision::approve("ok"));
  EXPECT_EQ(outline(result.items),
            (Texts{"user: Buy.", "call checkout", "approved ship: ok", "result: Sold.", "assistant: Good."}));
  EXPECT_EQ(result.items[2].call_id, result.items[1].call_id);
  EXPECT_EQ(count("charge"), 1U);
}

TEST_P(LibraryPausing, AnInputGuardrailBlocksBeforeTheModelIsAsked) {
  Agent agent = checkout();
  agent.guardrails = {{"no_cards", Stage::kInput, [](const std::string& text) {
                         return text == "4111" ? Verdict::block("a card number") : Verdict::pass();
                       }}};
  const RunResult result = start(agent, "4111");
  EXPECT_EQ(result.status, Status::kFailed);
  EXPECT_EQ(result.error.value().type, "GuardrailBlockedError");
  EXPECT_TRUE(mentions(result.error.value().message, "a card number"));
  EXPECT_FALSE(result.output);
  EXPECT_TRUE(requests.empty());
  EXPECT_EQ(must(run(agent, "Buy.", store())).pending.at(0).name, "ship");
}

TEST_P(LibraryPausing, AnOutputGuardrailHoldsTheOutputAndIsNotAskedTwice) {
  Texts judged;
  Agent agent = checkout(Approval::never());
  agent.guardrails = {{"tone", Stage::kOutput, [&](const std::string& text) {
                         judged.push_back(text);
                         return Verdict::require_approval("it is curt");
                       }}};
  const RunResult paused = start(agent);
  EXPECT_FALSE(paused.output);
  const Pending& held = paused.pending.at(0);
  EXPECT_EQ(held.kind, Pending::Kind::kGuardrail);
  EXPECT_EQ(held.stage, Stage::kOutput);
  EXPECT_EQ((Texts{held.name, held.reason, held.arguments}),
            (Texts{"tone", "it is curt", R"({"output":"Sold."})"}));
  EXPECT_EQ(go_on(agent, Decision::approve()).output, "Sold.");
  EXPECT_EQ(judged, Texts{"Sold."});

  const std::string other = must(run(agent, "Buy.", store())).run_id;
  const RunResult rejected = must(resume(other, store(), agent, Decision::reject("rude")));
  EXPECT_EQ(rejected.error.value().type, "RejectedError");
  EXPECT_EQ(outline(rejected.items).back(), "rejected tone: rude");
}

TEST_P(LibraryPausing, AGuardrailThatThrowsAsksAndABlockedOutputIsNoItem) {
  Agent agent{.name = "clerk", .model = script({says("Secret.")})};
  agent.guardrails = {
      {"check", Stage::kInput, [](const std::string&) -> Verdict { throw std::runtime_error("down"); }},
      {"leak", Stage::kOutput, [](const std::string&) { return Verdict::block("it leaks"); }}};
  const Pending held = start(agent).pending.at(0);
  EXPECT_EQ(held.stage, Stage::kInput);
  EXPECT_TRUE(mentions(held.reason, "down"));
  const RunResult result = go_on(agent, Decision::approve("ok"));
  EXPECT_EQ(result.error.value().type, "GuardrailBlockedError");
  EXPECT_EQ(outline(result.items), (Texts{"user: Buy.", "approved check: ok"}));
}

}  // namespace
}  // namespace perdure::v1
