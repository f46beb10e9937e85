// Checks and undos of a program's tools.

#include <stdexcept>

#include "tests/library/shop.hpp"

namespace perdure::v1 {
namespace {

class LibraryRemedies : public ShopWithStore {
 public:
  // The receiver takes no notice of a key that it has seen, so a second send is a second effect.
  std::string commit(const std::string& line, const std::string& key) {
    log.push_back(line);
    done[key] = line;
    if (after_commit) std::exchange(after_commit, nullptr)();
    return line;
  }

  Tool undoable(const std::string& name) {
    const auto find = [this](const PastCall& call) {
      return done.contains(call.idempotency_key) ? Finding::ran(done[call.idempotency_key])
                                                 : Finding::not_ran();
    };
    const auto act = [this, name](const ToolCall& call) {
      if (std::exchange(drops_next, false)) throw std::runtime_error("no connection");
      return commit(name + " " + std::to_string(++made[name]), call.idempotency_key);
    };
    const auto take_back = [this](const PastCall& call) {
      EXPECT_EQ(done[call.undone_key], call.result);
      return commit("undo " + call.result.value(), call.idempotency_key);
    };
    return {.name = name,
            .parameters = R"({"type": "object"})",
            .function = act,
            .check = find,
            .undo = {.function = take_back, .check = find},
            .lands_within = std::chrono::milliseconds(20)};
  }

  Agent seller() {
    Agent agent = checkout();
    agent.tools = {undoable("charge"), undoable("ship")};
    return agent;
  }

  RunResult undone(const Agent& agent) {
    reopen();
    return must(undo("r1", store(), agent));
  }

  Texts log;
  std::map<std::string, std::string> done;
  std::map<std::string, int> made;
  std::function<void()> after_commit;
  bool drops_next = false;
};
PERDURE_ON_BOTH_STORES(LibraryRemedies);

void lose_the_reply() { throw std::runtime_error("the reply was lost"); }

TEST_P(LibraryRemedies, ACallThatRanTakesItsResultFromTheCheck) {
  after_commit = lose_the_reply;
  const RunResult result = start(seller());
  EXPECT_EQ(result.output, "Sold.");
  EXPECT_EQ(outline(result.items).at(2), "result: charge 1");
  EXPECT_EQ(log, (Texts{"charge 1", "ship 1"}));
}

TEST_P(LibraryRemedies, ACallThatDidNotRunIsMadeAgain) {
  drops_next = true;
  EXPECT_EQ(start(seller()).output, "Sold.");
  EXPECT_EQ(log, (Texts{"charge 1", "ship 1"}));
}

TEST_P(LibraryRemedies, ACheckThatCannotTellIsTriedAgainAndSendsNothing) {
  Agent agent = seller();
  int tries = 0;
  agent.tools[0].check = [&](const PastCall& call) {
    EXPECT_EQ(call.arguments, R"({"amount":850})");
    if (++tries == 1) throw std::runtime_error("no connection");
    return Finding::ran("found");
  };
  after_commit = lose_the_reply;
  EXPECT_EQ(outline(start(agent).items).at(2), "result: found");
  EXPECT_EQ(tries, 2);
  EXPECT_EQ(log, (Texts{"charge 1", "ship 1"}));
}

TEST_P(LibraryRemedies, AFailedRunIsUndoneAndARetryMakesItsCallsAgain) {
  Agent agent = seller();
  agent.on_failure = OnFailure::kUndo;
  const Model sound = agent.model;
  agent.model.function = [&](const ModelRequest& request) -> Result<ModelAnswer> {
    if (request.items.back().name == "ship") return Error{"Down", "it is down"};
    return sound.function(request);
  };
  const RunResult failed = start(agent);
  EXPECT_EQ(log, (Texts{"charge 1", "ship 1", "undo ship 1", "undo charge 1"}));
  EXPECT_EQ(failed.error.value().type, "Down");
  EXPECT_TRUE(failed.undo.value().is_done);
  EXPECT_EQ(failed.undo.value().undone, (Texts{"charge", "ship"}));
  EXPECT_EQ(outline(failed.items), (Texts{"user: Buy.", "call charge"}));

  agent.model = sound;
  const RunResult retried = must(retry("r1", store(), agent));
  EXPECT_EQ(outline(retried.items), (Texts{"user: Buy.", "call charge", "result: charge 2", "call ship",
                                           "result: ship 2", "assistant: Sold."}));
  EXPECT_FALSE(retried.undo);
  EXPECT_EQ(done.size(), 6U);
}

TEST_P(LibraryRemedies, AnswersThatStillHoldKeepTheirPlaceAfterARetry) {
  Agent inner = checkout(Approval::never());
  inner.tools[0].undo.function = [](const PastCall&) { return "undone"; };
  inner.tools[1].undo = Undo::keep();
  const Agent agent{.name = "outer",
                    .model = script({calls("checkout", R"({"input": "Buy."})"), says("Done.")}),
                    .agents = {inner}};
  const RunResult first = start(agent);
  const std::size_t paid = requests.size();

  const RunResult result = undone(agent);
  EXPECT_EQ(result.error.value().type, "CancelledError");
  EXPECT_EQ(result.undo.value().kept, Texts{"ship"});
  EXPECT_EQ(outline(result.items), (Texts{"user: Buy.", "call checkout"}));

  EXPECT_EQ(must(retry("r1", store(), agent)).items, first.items);
  EXPECT_EQ(std::tuple(count("charge"), count("ship"), requests.size()), std::tuple(2U, 1U, paid));
}

TEST_P(LibraryRemedies, TheQuestionsOfAnUndoReachTheProgramAndNoToolsCallback) {
  Agent agent = seller();
  int callbacks = 0;
  agent.tools[0].approval = Approval::ask([&](const Pending&) { return ++callbacks, Decision::approve(); });
  agent.tools[0].undo.needs_approval = true;
  agent.tools[1].undo = {};
  start(agent);

  const Pending choice = undone(agent).pending.at(0);
  EXPECT_EQ(std::tuple(choice.kind, choice.name, choice.arguments, choice.is_of_undo),
            std::tuple(Pending::Kind::kChoice, "ship", R"({"amount":2})", true));
  EXPECT_EQ(choice.choices, (Texts{"keep", "undone", "stop"}));
  EXPECT_EQ(undone(agent).pending.at(0).id, choice.id);
  EXPECT_TRUE(refused(resume("r1", store(), agent, Decision::choose("maybe")), "UsageError", "keep"));

  const Pending approval = go_on(agent, Decision::choose("keep").on(choice.id)).pending.at(0);
  EXPECT_EQ(std::tuple(approval.kind, approval.name, approval.agent, approval.is_of_undo),
            std::tuple(Pending::Kind::kApproval, "charge", "checkout", true));
  const RunResult stopped = go_on(agent, Decision::reject().on(approval.id));
  EXPECT_FALSE(stopped.undo.value().is_done);
  EXPECT_EQ(log, (Texts{"charge 1", "ship 1"}));

  RunResult result = undone(agent);
  result = go_on(agent, Decision::choose("keep").on(result.pending.at(0).id));
  result = go_on(agent, Decision::approve().on(result.pending.at(0).id));
  EXPECT_TRUE(result.undo.value().is_done);
  EXPECT_EQ(log, (Texts{"charge 1", "ship 1", "undo charge 1"}));
  EXPECT_EQ(callbacks, 1);
}

TEST_P(LibraryRemedies, APausedRunIsCancelledAndUndoneByAnUndoThatWasAddedLater) {
  Agent agent = seller();
  agent.tools[1].approval = Approval::always();
  const Undo added = std::exchange(agent.tools[0].undo, {});
  start(agent);
  agent.tools[0].undo = added;
  after_commit = lose_the_reply;

  EXPECT_TRUE(undone(agent).undo.value().is_done);
  EXPECT_TRUE(undone(agent).undo.value().is_done);
  EXPECT_EQ(log, (Texts{"charge 1", "undo charge 1"}));
}

TEST_P(LibraryRemedies, AStateIsUndoneWithoutAStore) {
  Agent agent = seller();
  agent.tools[0].undo.needs_approval = true;
  const RunResult paused = must(undo(agent, must(run(agent, "Buy.")).state.value()));
  const State approved = must(approve(must(State::from_json(paused.state.value().to_json()))));
  EXPECT_TRUE(must(run(agent, approved)).undo.value().is_done);
  EXPECT_EQ(log, (Texts{"charge 1", "ship 1", "undo ship 1", "undo charge 1"}));
}

TEST_P(LibraryRemedies, WhatCouldNotWorkIsRefused) {
  const auto with = [&](const std::function<void(Tool&)>& change) {
    Agent agent = seller();
    change(agent.tools[0]);
    return run(agent, "Buy.", store());
  };
  const std::string invalid = "InvalidAgentError";
  EXPECT_TRUE(refused(with([](Tool& each) { each.effect = Effect::kRead; }), invalid, "does not act"));
  EXPECT_TRUE(refused(with([](Tool& each) { each.undo.function = {}; }), invalid, "without its function"));
  EXPECT_TRUE(refused(with([](Tool& each) { each.undo.is_kept = true; }), invalid, "is kept"));
  EXPECT_TRUE(refused(with([](Tool& each) { each.lands_within = {}; }), invalid, "above zero"));
  EXPECT_EQ(log, Texts());
}

// The folder as it is in the middle of a call is what a kill would leave.
class LibraryRemediesAfterACrash : public LibraryRemedies {
 public:
  void crash_in_next_call() {
    after_commit = [this] {
      left_log = log;
      for (const auto& file : std::filesystem::recursive_directory_iterator(folder + "/live")) {
        const std::filesystem::path copy =
            std::filesystem::path(folder) / "left" / file.path().lexically_relative(folder + "/live");
        std::filesystem::create_directories(copy.parent_path());
        if (file.is_regular_file()) std::filesystem::copy_file(file, copy);
      }
    };
  }

  RunResult resume_what_was_left(const Agent& agent) {
    log = left_log;
    return must(resume("r1", must(Store::open(folder + "/left")), agent));
  }

  Texts left_log;
};

TEST_F(LibraryRemediesAfterACrash, ACallIsChecked) {
  const Agent agent = seller();
  crash_in_next_call();
  must(run(agent, "Buy.", must(Store::open(folder + "/live")), "r1"));
  EXPECT_EQ(resume_what_was_left(agent).output, "Sold.");
  EXPECT_EQ(log, (Texts{"charge 1", "ship 2"}));
}

TEST_F(LibraryRemediesAfterACrash, AnUndoIsCheckedAndGoesOn) {
  const Agent agent = seller();
  const Store live = must(Store::open(folder + "/live"));
  must(run(agent, "Buy.", live, "r1"));
  crash_in_next_call();
  must(undo("r1", live, agent));
  EXPECT_TRUE(resume_what_was_left(agent).undo.value().is_done);
  EXPECT_EQ(log, (Texts{"charge 1", "ship 1", "undo ship 1", "undo charge 1"}));
}

}  // namespace
}  // namespace perdure::v1
