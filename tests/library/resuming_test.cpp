#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <stdexcept>
#include <thread>

#include "tests/library/shop.hpp"

namespace perdure::v1 {
namespace {

class LibraryResuming : public ShopWithStore {};
PERDURE_ON_BOTH_STORES(LibraryResuming);

TEST_P(LibraryResuming, AnEndedRunReturnsItsStoredResultAndRunsNothing) {
  const RunResult first = start(checkout(Approval::never()));
  for (const auto& decision : {std::optional<Decision>(), std::optional(Decision::reject())}) {
    const RunResult again = go_on(checkout(), decision);
    EXPECT_EQ(again.output, "Sold.");
    EXPECT_EQ(again.items, first.items);
  }
  EXPECT_EQ(requests.size(), 3U);
  EXPECT_EQ(count("charge"), 1U);

  int asked = 0;
  const Agent broken{.name = "broken", .model = {.function = [&](const ModelRequest&) {
                                         ++asked;
                                         return Error{"ModelQuotaError", "no credit"};
                                       }}};
  EXPECT_EQ(must(run(broken, "Hi.", store(), "r2")).status, Status::kFailed);
  reopen();
  const RunResult failed = must(resume("r2", store(), broken));
  EXPECT_EQ(failed.error.value().type, "ModelQuotaError");
  EXPECT_TRUE(mentions(failed.error.value().message, "no credit"));
  EXPECT_EQ(asked, 1);
}

TEST_P(LibraryResuming, ARetryGoesOnFromTheJournalWithOrWithoutAStore) {
  Agent agent = checkout(Approval::never());
  bool is_down = true;
  agent.model.function = [&, working = agent.model.function](const ModelRequest& request) {
    return is_down && request.items.size() > 1 ? Error{"ModelRateLimitError", "later"} : working(request);
  };
  EXPECT_EQ(start(agent).status, Status::kFailed);
  const State state = must(run(agent, "Buy.")).state.value();
  is_down = false;
  reopen();
  EXPECT_EQ(must(retry("r1", store(), agent)).output, "Sold.");
  EXPECT_EQ(must(retry("r1", store(), agent)).output, "Sold.");
  EXPECT_EQ(must(retry(agent, state)).output, "Sold.");
  EXPECT_EQ(count("charge"), 2U);
  EXPECT_EQ(requests.size(), 6U);
}

TEST_P(LibraryResuming, ADecisionThatIsSentTwiceDoesNotAnswerTheNextQuestion) {
  Agent agent = checkout();
  agent.tools[0].approval = Approval::always();
  start(agent);
  const RunResult second = go_on(agent, Decision::approve());
  EXPECT_EQ(second.pending.at(0).call_id, second.items.back().call_id);
  EXPECT_TRUE(refused(resume("r1", store(), agent, Decision::approve()), "UsageError", "r1-i2 for ship"));
  EXPECT_EQ(count("ship"), 0U);
}

TEST_P(LibraryResuming, AToolThatHasBecomeStricterIsTakenAtItsWord) {
  Agent agent = checkout();
  agent.tools[1].effect = Effect::kIdempotent;
  start(agent);
  must(run(agent, "Buy.", store(), "r2"));
  int calls = 0;
  agent.tools[1].effect = Effect::kOnce;
  agent.tools[1].function = [&](const ToolCall&) -> std::string {
    throw std::runtime_error(std::to_string(++calls));
  };
  EXPECT_EQ(go_on(agent, Decision::approve()).pending.at(0).kind, Pending::Kind::kOutcomeUnknown);
  agent.tools[1].parameters = R"({"type": "object", "required": ["address"]})";
  must(resume("r2", store(), agent, Decision::approve()));
  EXPECT_EQ(calls, 1);
}

TEST(LibraryDeathTest, AToolMayEndTheProcess) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto leave = [] {
    static const Store kStore = must(Store::in_memory());
    const Agent agent{.name = "a",
                      .model = {.function = [](const ModelRequest&) { return calls("quit"); }},
                      .tools = {{.name = "quit", .function = [](const ToolCall&) -> std::string {
                                   std::exit(7);  // NOLINT(concurrency-mt-unsafe)
                                 }}}};
    must(run(agent, "Go.", kStore));
  };
  EXPECT_EXIT(leave(), testing::ExitedWithCode(7), "");
}

TEST_P(LibraryResuming, WhatCannotBeResumedIsRefusedByName) {
  start(checkout());
  reopen();
  EXPECT_TRUE(
      refused(resume("r1", store(), checkout()), "UsageError", "only with a decision on r1-i1 for ship"));
  EXPECT_TRUE(refused(resume("r9", store(), checkout()), "NotFoundError", "\"r9\""));
  const auto with = [&](const std::function<void(Agent&)>& change) {
    Agent agent = checkout();
    change(agent);
    return resume("r1", store(), agent, Decision::approve());
  };
  EXPECT_TRUE(refused(with([](Agent& agent) { agent.name = "refunds"; }), "ConflictError",
                      "expected checkout, received refunds"));
  EXPECT_TRUE(refused(with([](Agent& agent) { agent.tools.pop_back(); }), "ConflictError",
                      "expected ship, received charge"));
  EXPECT_TRUE(refused(with([](Agent& agent) { agent.model = {"openai-chat", "m", "http://127.0.0.1:1"}; }),
                      "ConflictError", "expected code, received openai-chat"));
  EXPECT_TRUE(
      refused(resume("r1", store(), checkout(), Decision::ran()), "ConflictError", "asks for an approval"));
  EXPECT_EQ(count("ship"), 0U);
  EXPECT_EQ(go_on(checkout(), Decision::approve()).output, "Sold.");
}

TEST_P(LibraryResuming, TheRunKeepsItsDefinitionAndTakesTheCodeItIsGiven) {
  start(checkout());
  Agent changed = checkout();
  changed.instructions = "Haggle.";
  changed.tools[1].parameters = "";
  changed.tools[1].function = [](const ToolCall&) { return "by air"; };
  changed.tools.push_back(tool("gift"));
  go_on(changed, Decision::approve());
  ASSERT_EQ(requests.size(), 3U);
  EXPECT_EQ(requests[2].instructions, "Sell.");
  EXPECT_EQ(requests[2].tools.size(), 2U);
  EXPECT_EQ(requests[2].items.back().text, "by air");
}

TEST_P(LibraryResuming, AKnownIdGoesOnUnlessItsInputDiffers) {
  start(checkout());
  EXPECT_EQ(start(checkout()).pending.at(0).id, "r1-i1");
  EXPECT_EQ(count("charge"), 1U);
  EXPECT_TRUE(refused(run(checkout(), "Return.", store(), "r1"), "ConflictError", "Return."));
  EXPECT_TRUE(refused(run(checkout(), "Buy.", store(), "a b"), "UsageError", "\"a b\" cannot be used"));
}

TEST_P(LibraryResuming, AOnceToolThatThrowsIsNotCalledAgainUntilSomeoneKnows) {
  Texts keys;
  Agent agent = checkout(Approval::never());
  agent.tools[0].function = [&](const ToolCall& call) -> ToolOutput {
    keys.push_back(call.idempotency_key);
    throw std::runtime_error("the gateway hung up");
  };
  const Pending doubt = start(agent).pending.at(0);
  EXPECT_EQ(doubt.kind, Pending::Kind::kOutcomeUnknown);
  EXPECT_TRUE(mentions(doubt.reason, "the gateway hung up"));
  EXPECT_TRUE(
      refused(resume("r1", store(), agent, Decision::approve()), "ConflictError", "whether a call ran"));
  EXPECT_EQ(keys.size(), 1U);
  EXPECT_EQ(go_on(agent, Decision::not_ran()).pending.at(0).id, "r1-i2");
  const RunResult result = go_on(agent, Decision::ran("receipt 9").on("r1-i2"));
  EXPECT_EQ(result.output, "Sold.");
  EXPECT_EQ(outline(result.items).at(2), "result: receipt 9");
  EXPECT_EQ(keys.size(), 2U);
}

TEST_P(LibraryResuming, AnIdempotentToolThatThrowsIsCalledAgainWithItsKey) {
  Texts keys;
  Agent agent = checkout(Approval::never());
  agent.tools[0].effect = Effect::kIdempotent;
  agent.tools[0].function = [&](const ToolCall& call) {
    keys.push_back(call.idempotency_key);
    if (keys.size() == 1) throw std::runtime_error("timeout");
    return "paid";
  };
  EXPECT_EQ(start(agent).output, "Sold.");
  ASSERT_EQ(keys.size(), 2U);
  EXPECT_EQ(keys[0].size(), 32U);
  EXPECT_EQ(keys[0], keys[1]);
}

TEST_P(LibraryResuming, TheModelHearsOfErrorsAndOfAReadThatThrows) {
  Agent agent = checkout(Approval::never());
  agent.tools[0].function = [](const ToolCall&) { return ToolOutput::error("declined"); };
  agent.tools[1].effect = Effect::kRead;
  agent.tools[1].function = [](const ToolCall&) -> ToolOutput { throw 17; };
  const RunResult result = start(agent);
  EXPECT_EQ(result.status, Status::kCompleted);
  EXPECT_TRUE(result.items.at(2).is_error && result.items.at(4).is_error);
  EXPECT_TRUE(mentions(result.items.at(2).text, "declined"));
  EXPECT_TRUE(mentions(result.items.at(4).text, "threw an exception"));
}

TEST_P(LibraryResuming, LimitsAndCostSpanPauses) {
  Agent agent = checkout();
  agent.model =
      script({{.calls = {{"ship"}}, .input_tokens = 1'000'000, .output_tokens = 500'000}, says("Sold.")});
  agent.model.price = {.input = 3, .output = 10};
  agent.limits.cost = 5;
  EXPECT_DOUBLE_EQ(start(agent).usage.cost, 8);
  agent.limits.cost = 100;
  EXPECT_EQ(go_on(agent, Decision::approve()).error.value().type, "LimitExceededError");
  EXPECT_EQ(requests.size(), 1U);
}

TEST_P(LibraryResuming, ThreadsRunTheirOwnRunsAndTheirOwnTools) {
  constexpr int kThreads = 4;
  const Store shared = store();
  std::atomic<int> arrived = 0;
  std::atomic<int> at_home = 0;
  const auto work = [&] {
    const Tool meet{.name = "meet", .function = [&, home = std::this_thread::get_id()](const ToolCall&) {
                      ++arrived;
                      arrived.notify_all();
                      for (int seen = arrived; seen < kThreads; seen = arrived) arrived.wait(seen);
                      if (home == std::this_thread::get_id()) ++at_home;
                      return "met";
                    }};
    const Model model{.function = [](const ModelRequest& request) {
      return request.items.size() == 1 ? calls("meet") : says("Met.");
    }};
    EXPECT_EQ(must(run({.name = "guest", .model = model, .tools = {meet}}, "Go.", shared)).output, "Met.");
  };
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) thread = std::jthread(work);
  threads.clear();
  EXPECT_EQ(at_home, kThreads);
}

TEST_P(LibraryResuming, AToolCanRunAnotherRunButNotItsOwn) {
  Agent agent = checkout(Approval::never());
  agent.tools[0].function = [&](const ToolCall& call) {
    EXPECT_TRUE(refused(resume(call.run_id, store(), checkout()), "ConflictError", "another call"));
    EXPECT_TRUE(refused(inspect(call.run_id, store()), "ConflictError", "neither paused nor ended"));
    return must(run({.name = "aide", .model = script({says("Helped.")})}, "Help.", store())).output.value();
  };
  agent.tools[1].approval = Approval::when([&](const std::string&) {
    return !refused(run(checkout(), "Buy.", store()), "UsageError", "predicate cannot run an agent");
  });
  const RunResult result = start(agent);
  EXPECT_EQ(result.status, Status::kCompleted);
  EXPECT_EQ(result.items.at(2).text, "Helped.");
}

TEST_P(LibraryResuming, AnUnknownOutcomeLeavesNoDoubtAboutTheOtherCallsOfItsAnswer) {
  Agent agent{.name = "clerk",
              .model = script({{.calls = {{"a"}, {"b"}}}, says("Done.")}),
              .tools = {tool("a"), tool("b")}};
  agent.tools[0].function = [](const ToolCall&) -> ToolOutput { throw std::runtime_error("lost"); };
  const RunResult paused = start(agent);
  EXPECT_EQ(paused.pending.size(), 1U);
  EXPECT_EQ(go_on(agent, Decision::ran()).output, "Done.");
  EXPECT_EQ(count("b"), 1U);
}

using LibraryFolder = ShopWithFolder;

TEST_F(LibraryFolder, OneStoreHoldsItAtATime) {
  const Store holder = must(Store::open(folder));
  EXPECT_TRUE(refused(Store::open(folder, std::chrono::milliseconds(30)), "StoreBusyError", folder));
  EXPECT_TRUE(refused(Store::open(folder + "/api.sock/x"), "StoreError", "api.sock/x: Not a directory"));
  EXPECT_TRUE(refused(Store::open(""), "UsageError", "folder"));
}

TEST_F(LibraryFolder, TheProcessKeepsItsSignalsAndLimits) {
  const auto settings = [] {
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    std::vector<std::uintptr_t> seen{files.rlim_cur};
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGCHLD}) {
      struct sigaction action{};
      sigaction(signal, nullptr, &action);
      seen.push_back(reinterpret_cast<std::uintptr_t>(action.sa_handler));
      seen.push_back(sigismember(&blocked, signal));
    }
    return seen;
  };
  rlimit original{};
  getrlimit(RLIMIT_NOFILE, &original);
  const rlimit low{512, original.rlim_max};
  setrlimit(RLIMIT_NOFILE, &low);
  const auto on_child = std::signal(SIGCHLD, SIG_IGN);
  const auto before = settings();
  const Store store = must(Store::open(folder));
  EXPECT_EQ(must(run(checkout(Approval::never()), "Buy.", store)).output, "Sold.");
  EXPECT_EQ(settings(), before);
  std::signal(SIGCHLD, on_child);
  setrlimit(RLIMIT_NOFILE, &original);
}

TEST_F(LibraryFolder, AfterAFailedWriteNothingRunsAndTheStoreCanBeOpenedAgain) {
  rlimit original{};
  getrlimit(RLIMIT_FSIZE, &original);
  Agent agent = checkout(Approval::never());
  agent.tools[0].function = [&](const ToolCall&) {
    const rlimit full{1, original.rlim_max};
    setrlimit(RLIMIT_FSIZE, &full);
    return "paid";
  };
  std::optional<Store> store = must(Store::open(folder));
  const auto cut_off = run(agent, "Buy.", *store, "r1");
  setrlimit(RLIMIT_FSIZE, &original);
  EXPECT_TRUE(refused(cut_off, "StoreError", "run r1"));
  EXPECT_TRUE(refused(run(agent, "Buy.", *store), "StoreError", "open the store again"));
  EXPECT_EQ(requests.size(), 1U);
  store.reset();
  const RunResult resumed = must(resume("r1", must(Store::open(folder)), checkout()));
  EXPECT_EQ(resumed.pending.at(0).kind, Pending::Kind::kOutcomeUnknown);
  EXPECT_EQ(count("charge"), 0U);
}

}  // namespace
}  // namespace perdure::v1
