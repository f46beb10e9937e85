#include "tests/library/shop.hpp"
#include "tests/support/relabelled_state.hpp"

namespace perdure::v1 {
namespace {

using LibraryState = Shop;

TEST_F(LibraryState, APausedRunTravelsAsJsonAndGoesOn) {
  const RunResult paused = must(run(checkout(), "Buy."));
  EXPECT_EQ(paused.status, Status::kAwaitingApproval);
  const State state = must(State::from_json(" " + paused.state.value().to_json() + "\n"));
  EXPECT_EQ(state, paused.state);
  EXPECT_EQ(must(inspect(state)).pending.at(0).name, "ship");
  EXPECT_TRUE(refused(run(checkout(), state), "UsageError", "only with a decision"));

  const RunResult done = must(run(checkout(), must(approve(state, "go"))));
  EXPECT_EQ(done.output, "Sold.");
  EXPECT_EQ(done.run_id, paused.run_id);
  EXPECT_EQ(outline(done.items).at(4), "approved ship: go");
  EXPECT_EQ(must(run(checkout(), done.state.value())).state, done.state);
  EXPECT_TRUE(refused(approve(done.state.value()), "ConflictError", "has ended"));
  EXPECT_EQ((std::vector{count("charge"), count("ship"), requests.size()}),
            (std::vector<std::size_t>{1, 1, 3}));
}

TEST_F(LibraryState, AStateOfFormat1GoesOnInFormat2) {
  const State paused =
      must(State::from_json(state_in_format_1(must(run(checkout(), "Buy.")).state.value().to_json())));

  const State approved = must(approve(paused));

  EXPECT_TRUE(approved.to_json().starts_with(R"({"perdure_state":2,)"));
  EXPECT_EQ(must(run(checkout(), approved)).output, "Sold.");
  EXPECT_EQ((std::vector{count("charge"), count("ship")}), (std::vector<std::size_t>{1, 1}));
}

TEST_F(LibraryState, DecidingIsPure) {
  const State paused = must(run(checkout(), "Buy.")).state.value();
  const State before = must(State::from_json(paused.to_json()));
  const State approved = must(approve(paused, "go"));
  const State rejected = must(reject(paused, "stop"));
  EXPECT_EQ(must(approve(paused, "go")), approved);
  EXPECT_NE(approved, paused);
  EXPECT_EQ(paused, before);
  EXPECT_EQ(count("ship"), 0U);
  EXPECT_TRUE(refused(reject(approved), "ConflictError", "already closed as approved"));

  EXPECT_EQ(outline(must(run(checkout(), rejected)).items).at(4), "rejected ship: stop");
  EXPECT_EQ(count("ship"), 0U);
}

TEST_F(LibraryState, SeveralQuestionsAreDecidedBeforeItGoesOn) {
  const Agent agent{.name = "clerk",
                    .model = script({{.calls = {{"a"}, {"b"}}}, says("Done.")}),
                    .tools = {tool("a", Approval::always()), tool("b", Approval::always())}};
  const RunResult paused = must(run(agent, "Go."));
  EXPECT_TRUE(refused(approve(paused.state.value()), "UsageError", "needs an id"));
  const State half = must(decide(paused.state.value(), Decision::reject().on(paused.pending.at(0).id)));
  EXPECT_EQ(must(run(agent, must(approve(half)))).output, "Done.");
  EXPECT_EQ((std::vector{count("a"), count("b")}), (std::vector<std::size_t>{0, 1}));
}

TEST_F(LibraryState, RejectingAGuardrailFailsTheRun) {
  Agent agent = checkout();
  agent.guardrails = {
      {"vet", Stage::kInput, [](const std::string&) { return Verdict::require_approval("new"); }}};
  const State rejected = must(reject(must(run(agent, "Buy.")).state.value(), "a robot"));
  EXPECT_TRUE(mentions(must(run(agent, rejected)).error.value().message, "a robot"));
  EXPECT_TRUE(requests.empty());
}

TEST_F(LibraryState, DamagedJsonAndAnotherAgentAreRefused) {
  const State state = must(run(checkout(), "Buy.")).state.value();
  const std::string& json = state.to_json();
  const auto with = [&](const std::string& from, const std::string& to) {
    return State::from_json(std::string(json).replace(json.find(from), from.size(), to));
  };
  EXPECT_TRUE(refused(State::from_json(json.substr(0, json.size() / 2)), "UsageError", "not JSON"));
  EXPECT_TRUE(refused(State::from_json("[1]"), "UsageError", "not a run's state"));
  EXPECT_TRUE(refused(with("charge done", "charge gone"), "UsageError", "does not match its digest"));
  EXPECT_TRUE(refused(with(R"("perdure_state":2)", R"("perdure_state":3)"), "UsageError", "upgrade"));
  Agent other = checkout();
  other.name = "refunds";
  EXPECT_TRUE(
      refused(run(other, must(approve(state))), "ConflictError", "expected checkout, received refunds"));
}

TEST_F(LibraryState, ItHoldsNoKeyAndNoUrl) {
  const std::string key = "sk-0123456789abcdef";
  setenv("PERDURE_TEST_KEY", key.c_str(), 1);
  Agent agent = checkout();
  agent.tools[0].function = [&](const ToolCall&) { return "paid with " + key; };
  agent.agents = {
      {.name = "unused", .model = {"openai-chat", "m", "http://127.0.0.1:1/hidden", "PERDURE_TEST_KEY"}}};
  const RunResult paused = must(run(agent, "Use " + key));
  unsetenv("PERDURE_TEST_KEY");
  EXPECT_FALSE(mentions(paused.state.value().to_json(), key));
  EXPECT_FALSE(mentions(paused.state.value().to_json(), "hidden"));
  EXPECT_EQ(outline(requests.back().items), (Texts{"user: Use ***[masked:PERDURE_TEST_KEY]", "call charge",
                                                   "result: paid with ***[masked:PERDURE_TEST_KEY]"}));
}

}  // namespace
}  // namespace perdure::v1
