// An agent outlives its model's window, and neither pays nor acts twice for that.

#include <fmt/format.h>

#include <random>

#include "tests/stories/forking.hpp"
#include "tests/stories/served.hpp"

namespace perdure {
namespace {

constexpr const char* kLongJobDag = R"(
id: long
models:
  main: {api: openai-chat, name: main}
  small: {api: openai-chat, name: small}
tools:
  lookup: {command: [lookup], effect: read, parameters: {type: object}}
  refund: {command: [refund], parameters: {type: object}}
agents:
  clerk: {model: main, instructions: Work., tools: [lookup, refund]}
tasks:
  settle: {agent: clerk, prompt: Settle them all., limits: {turns: 1000}}
)";

// It looks something up in each turn, and refunds in every fifth. It counts four bytes a token, refuses what
// its window cannot hold, and signs its reasoning with all that it was shown.
struct WindowedModel {
  ModelReply operator()(const Transcript& asked) {
    std::string shown = fmt::format("{}|{}|{}", asked.instructions, asked.tools.size(), asked.prompt.text());
    for (const Turn& turn : asked.turns) {
      EXPECT_EQ(turn.results.size(), turn.answer->calls.size());
      EXPECT_TRUE(turn.from_another_model || turn.answer->provider_state == std::hash<std::string>()(shown));
      signed_turns += turn.from_another_model ? 0 : 1;
      shown += turn.answer->text;
      for (const RequestedCall& call : turn.answer->calls) shown += call.name + call.arguments;
      for (const auto& result : turn.results) shown += result->content.text();
    }
    const auto is_signed = [](const Turn& turn) { return !turn.from_another_model; };
    const std::size_t tokens =
        (shown.size() / 4) +
        (reasoning * static_cast<std::size_t>(std::ranges::count_if(asked.turns, is_signed)));
    if (4 * tokens > (asked.model->id == "small" ? small_window : window)) {
      ++refusals;
      return {Failure{FailureClass::kPermanent, errors::kModelContext, "the prompt is too long"}};
    }
    const Usage usage{1, tokens, 2 + reasoning};
    if (asked.asks_for_summary) {
      summaries.push_back(asked);
      return {Answer{says_nothing ? "<think>Hm.</think>" : fmt::format("Summary {}.", summaries.size())},
              usage};
    }
    last = asked;
    return {answer_for(asked.summarized_turns + asked.turns.size() + 1, shown), usage};
  }

  Answer answer_for(std::size_t turn, const std::string& shown) {
    ++answers;
    Answer answer{.text = std::string(words, 'w'), .provider_state = std::hash<std::string>()(shown)};
    if (turn > turns) return {"Done."};
    if (const auto own = reads.find(turn); own != reads.end()) {
      answer.calls.push_back({"id", "read_earlier", own->second});
    } else {
      answer.calls.push_back({"id", "lookup", fmt::format(R"({{"n":{}}})", turn)});
    }
    if (turn % 5 == 0) answer.calls.push_back({"id2", "refund", fmt::format(R"({{"order":{}}})", turn)});
    return answer;
  }

  std::size_t turns = 40;
  std::size_t words = 0;
  std::size_t window = 20'000;
  std::size_t small_window = 20'000;
  std::size_t reasoning = 0;  // Tokens in each answer, which count while they are sent back.
  bool says_nothing = false;
  std::map<std::size_t, std::string> reads;  // By turn: the arguments with which it reads back.

  std::size_t answers = 0;
  std::size_t refusals = 0;
  std::size_t signed_turns = 0;
  std::vector<Transcript> summaries;
  Transcript last;
};

class Compactions : public Forking<Served> {
 protected:
  static std::string record(std::size_t turn, std::size_t bytes) {
    std::string text = fmt::format("record {}:", turn);
    while (text.size() < bytes) text += fmt::format(" é{}", text.size());
    return text;
  }

  static std::string with_context(std::string_view context) {
    return edited(kLongJobDag, "Work.,", fmt::format("Work., context: {{{}}},", context));
  }

  void prepare(std::size_t result_bytes = 2000) {
    world.model = std::ref(model);
    for (std::size_t turn = 1; turn <= model.turns; ++turn)
      world.next["lookup"].push_back({.output = record(turn, result_bytes)});
  }

  void run_to_end(const std::string& dag = kLongJobDag) {
    start(dag);
    pass(1min);
  }

  std::size_t count_steps(std::string_view kind, std::string_view outcome = "succeeded") {
    const Json steps = journal("settle").at("steps");
    return static_cast<std::size_t>(std::ranges::count_if(steps.as_array(), [&](const Json& step) {
      return json_text(step, "kind") == kind && json_text(step, "outcome") == outcome;
    }));
  }

  // Of the last request.
  const std::string& result_of_turn(std::size_t turn) const {
    return model.last.turns.at(turn - 1 - model.last.summarized_turns).results.front()->content.text();
  }

  WindowedModel model;
};

TEST_F(Compactions, AConversationThatFitsIsSentWholeAndOffersNoOtherTool) {
  model.window = 1'000'000;
  prepare();
  run_to_end(with_context("max_tokens: 200000"));
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(count_steps("compaction"), 0U);
  EXPECT_EQ(result_of_turn(1), record(1, 2000));
  EXPECT_EQ(model.last.tools.size(), 2U);
}

TEST_F(Compactions, WithNoSettingARefusalLeavesOldResultsOutAndNeedsNoSummary) {
  model.turns = 20;
  prepare();
  run_to_end();
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(model.answers, 21U);
  EXPECT_EQ(model.summaries.size(), 0U);
  EXPECT_EQ(count_steps("compaction"), model.refusals);
  EXPECT_EQ(model.refusals, 2U);
  EXPECT_GT(model.signed_turns, 40U);
  EXPECT_TRUE(result_of_turn(1).starts_with("record 1:"));
  EXPECT_TRUE(contains(result_of_turn(1), R"(read_earlier {"turn":1,"call":1,"from":)"));
  EXPECT_EQ(result_of_turn(20), record(20, 2000));
}

TEST_F(Compactions, AKnownWindowIsNeverOverrun) {
  model.turns = 200;
  prepare();
  run_to_end(with_context("max_tokens: 5000"));
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(model.refusals, 0U);
  EXPECT_EQ(model.answers, 201U);
  EXPECT_GT(model.summaries.size(), 0U);
  EXPECT_LT(count_steps("compaction"), 200U / 3);
}

TEST_F(Compactions, AResultLargerThanTheWindowIsReadBackInPagesWithNothingLost) {
  model.turns = 4;
  prepare(100);
  const std::string large = record(1, 200'000);
  world.next["lookup"].front().output = large;
  model.reads = {
      {2, R"({"turn":1,"call":1,"from":199000})"}, {3, R"({"turn":9})"}, {4, R"({"turn":1,"call":1})"}};
  run_to_end(with_context("max_tokens: 5000"));
  ASSERT_EQ(run_state(), "success");
  EXPECT_TRUE(large.ends_with(result_of_turn(2)));
  EXPECT_GE(result_of_turn(2).size(), 1000U);
  EXPECT_TRUE(contains(result_of_turn(3), "`turn` must be at most 2"));
  const std::string& page = result_of_turn(4);
  const std::size_t end = page.find("\n[");
  EXPECT_EQ(page.substr(0, end), large.substr(0, end));
  EXPECT_TRUE(page.ends_with(fmt::format(R"(Call again with "from":{} for them.])", end)));
  EXPECT_EQ(world.calls("lookup"), 1);
}

TEST_F(Compactions, ASummaryComesWithTheEffectsAsTheLedgerHasThem) {
  model.words = 1500;
  model.reads = {{39, "{}"}, {40, R"({"turn":5})"}};
  prepare();
  world.next["refund"] = {{}, {.delivery = Delivery::kRefused}};
  run_to_end(with_context("summarize_with: small"));
  ASSERT_EQ(run_state(), "success");
  ASSERT_GT(model.summaries.size(), 1U);
  const Transcript& second = model.summaries[1];
  EXPECT_EQ(second.model->id, "small");
  EXPECT_TRUE(second.tools.empty() && contains(second.prompt.text(), "Summary 1."));
  const std::string& prompt = model.last.prompt.text();
  EXPECT_TRUE(prompt.starts_with("Settle them all.\n"));
  EXPECT_TRUE(contains(prompt, fmt::format("Summary {}.", model.summaries.size())));
  EXPECT_TRUE(
      contains(prompt, "- turn 5: refund {\"order\":5}: done\n- turn 15: refund {\"order\":15}: done\n"))
      << prompt;
  EXPECT_TRUE(contains(result_of_turn(40), R"(Call 1: lookup {"n":5})"));
  EXPECT_TRUE(contains(to_json(journal("settle")), R"("result":"- turn 5: refund {\"order\":5}: done\n)"));
  EXPECT_EQ(task("settle").at("usage").at("model_calls"), model.answers + model.summaries.size());
}

TEST_F(Compactions, ASummarizerWithASmallerWindowIsAskedAgainWithLess) {
  model.words = 1500;
  model.small_window = 6000;
  prepare();
  run_to_end(with_context("max_tokens: 5000, summarize_with: small"));
  EXPECT_EQ(run_state(), "success");
  EXPECT_GT(model.refusals, 0U);
  EXPECT_EQ(replayed(), "same");
}

TEST_F(Compactions, AnEmptySummaryFailsTheAttemptAndARetryAsksOnlyForThatAgain) {
  model.words = 1500;
  model.says_nothing = true;
  prepare();
  run_to_end();
  EXPECT_TRUE(contains(error("settle"), "ModelResponseError: when asked for a summary"));
  model.says_nothing = false;
  retry();
  pass(1min);
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(model.answers, 41U);
}

TEST_F(Compactions, APromptThatCannotFitFailsWithAdviceAfterFewRequests) {
  model.window = 30;
  prepare();
  run_to_end();
  EXPECT_TRUE(
      contains(error("settle"), "ModelContextError: the prompt is too long. No more of the conversation"));
  EXPECT_LT(world.requests.size(), 6U);
}

TEST_F(Compactions, LongInstructionsLeaveHalfOfTheRestForTheTurns) {
  model.window = 70'000;
  prepare();
  run_to_end(edited(kLongJobDag, "Work.", std::string(50'000, 'w')));
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(result_of_turn(39), record(39, 2000));
  EXPECT_LT(count_steps("compaction"), 10U);
}

TEST_F(Compactions, ReasoningThatFillsAKnownWindowIsDropped) {
  model.reasoning = 600;
  prepare(10);
  run_to_end(edited(with_context("max_tokens: 5000"), "Work.", std::string(6000, 'w')));
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(model.refusals, 0U);
}

TEST_F(Compactions, ATurnThatCannotFitByItselfIsSummarizedToo) {
  model.turns = 3;
  model.words = 25'000;
  prepare();
  run_to_end();
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(model.last.summarized_turns, 3U);
  EXPECT_EQ(replayed(), "same");
}

TEST_F(Compactions, ASummaryThatIsCutOffIsAskedForInFewerWords) {
  model.words = 1500;
  prepare();
  world.model_failures["small:1"] = {
      {FailureClass::kModelAtFault, errors::kModelTruncated, "it was cut off"}};
  run_to_end(edited(with_context("summarize_with: small"), "name: small",
                    "name: small, settings: {max_tokens: 300}"));
  EXPECT_EQ(run_state(), "success");
  EXPECT_TRUE(contains(model.summaries.at(0).instructions, "at most 100 words"));
  EXPECT_TRUE(contains(model.summaries.at(1).instructions, "at most 50 words"));
}

TEST_F(Compactions, AFallbackThatIsTooSmallLeavesAnOutageToTheRetries) {
  model.turns = 8;
  model.small_window = 50;
  prepare();
  world.model_failures["main:7"] = {{FailureClass::kTransient, errors::kModelUnavailable, "overloaded"}};
  run_to_end(edited(edited(kLongJobDag, "name: main", "name: main, fallback: small"),
                    "limits:", "retries: 1, retry_delay: 1s, limits:"));
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(count_steps("compaction"), 1U);
}

TEST_F(Compactions, AnEffectThatMayBeRepeatedIsNotListedAsMade) {
  model.words = 1500;
  prepare();
  run_to_end();
  const std::size_t before = model.summaries.size();
  std::string first_list;
  prepare();
  world.model = [&](const Transcript& asked) {
    if (first_list.empty() && model.summaries.size() > before) first_list = asked.prompt.text();
    return model(asked);
  };
  clear(R"({"repeat_effects": true})");
  pass(1min);
  EXPECT_EQ(world.calls("refund"), 16);
  EXPECT_TRUE(contains(first_list, "Summary"));
  EXPECT_FALSE(contains(first_list, R"({"order":40})")) << first_list;
}

TEST_F(Compactions, AForkThatHasGoneAnotherWayReadsItsOwnTurnsBack) {
  model.turns = 14;
  model.reads = {{14, R"({"turn":1})"}};
  prepare();
  run_to_end();
  model.words = 3;
  edit("Work.", "Work harder.");
  EXPECT_EQ(states_of(fork_as("f")), "settle:success");
  EXPECT_TRUE(contains(result_of_turn(14), "Agent: www"));
}

TEST_F(Compactions, APageIsNoOutputOfAStopRule) {
  model.reads = {{12, "{}"}};
  prepare();
  run_to_end(edited(kLongJobDag, "Work.,", "Work., stop_when: turns >= 12,"));
  EXPECT_EQ(json_to_text(task("settle").at("output")), record(12, 2000));
}

TEST_F(Compactions, AnotherWindowCostsNoRecordedAnswer) {
  model.window = 1'000'000;
  prepare();
  world.model_failures["main:30"] = {{FailureClass::kPermanent, errors::kModelQuota, "no credit"}};
  run_to_end();
  ASSERT_EQ(run_state(), "failed");
  const std::size_t asked = model.answers;
  write_dag(with_context("max_tokens: 5000"));
  clear();
  pass(1min);
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(model.answers - asked, 12U);
  EXPECT_GT(count_steps("compaction"), 0U);
}

TEST_F(Compactions, AForkAndAReplayTakeTheRecordedCompactionsAndSummaries) {
  model.words = 1500;
  model.reads = {{30, "{}"}};
  prepare();
  run_to_end();
  const std::size_t requests = world.requests.size();
  EXPECT_EQ(replayed(), "same");
  EXPECT_EQ(states_of(fork_as("f")), "settle:success");
  EXPECT_EQ(changes_to("f"), "[]");
  EXPECT_EQ(world.requests.size(), requests);

  // The model checks the signatures of the copied turns against what it is shown.
  const std::string prompt = model.last.prompt.text();
  const std::size_t last_step = journal("settle").at("steps").as_array().size();
  EXPECT_EQ(states_of(fork_as("g", fmt::format(R"(, "from_step": {})", last_step))), "settle:success");
  EXPECT_EQ(world.requests.size(), requests + 1);
  EXPECT_EQ(model.last.prompt.text(), prompt);
}

TEST_F(Compactions, AnInnerAgentIsCompactedByItself) {
  model.words = 1500;
  prepare();
  world.model = [this](const Transcript& asked) -> ModelReply {
    if (asked.instructions != "Lead.") return model(asked);
    return {asked.turns.empty() ? Answer{.calls = {{"id", "clerk", R"({"input":"Go."})"}}} : Answer{"Led."}};
  };
  run_to_end(edited(edited(kLongJobDag, "agent: clerk", "agent: lead"),
                    "agents:", "agents:\n  lead: {model: main, instructions: Lead., tools: [clerk]}"));
  EXPECT_EQ(task("settle").at("output"), "Led.");
  EXPECT_TRUE(contains(model.last.prompt.text(), R"(- turn 5: refund {"order":5}: done)"));
  EXPECT_EQ(replayed(), "same");
}

class CompactionsByChance : public Compactions {
 protected:
  std::string draw_job(std::mt19937& dice) {
    model = {.turns = 30, .words = dice() % 2 == 0 ? 1200U : 0U, .window = 8000 + (dice() % 20'000)};
    model.reads[25] = R"({"turn":2,"call":1})";
    world.model = std::ref(model);
    world.model_takes = 300ms;
    for (int call = 0; call < 200; ++call)
      world.next["lookup"].push_back(
          {.takes = 100ms, .output = record(0, dice() % 12 == 0 ? 50'000 : dice() % 3000)});
    const std::string dag =
        dice() % 2 == 0 ? kLongJobDag
                        : with_context(fmt::format("max_tokens: {}", model.window / (3 + (dice() % 3))));
    return dice() % 2 == 0 ? dag : edited(dag, "[refund],", "[refund], approval: args.order == 20,");
  }

  // Returns how often it crashed.
  std::size_t see_through(std::mt19937& dice) {
    std::size_t crashes = 0;
    for (int round = 0; round < 200 && run_state() != "success"; ++round) {
      pass(std::chrono::milliseconds(dice() % 1500));
      if (const JsonArray open = inbox(); !open.empty()) {
        const bool is_approval = json_text(open.front(), "kind") == "approval";
        post(fmt::format("interrupts/{}/{}", json_text(open.front(), "id"),
                         is_approval ? "approve" : "resolve"),
             is_approval ? "{}" : R"({"outcome": "ran"})");
      } else if (dice() % 2 == 0) {
        crash();
        ++crashes;
        resume();
      } else if (run_state() == "failed") {
        retry();
      }
    }
    return crashes;
  }
};

TEST_F(CompactionsByChance, CrashesAndPausesCostNoRecordedAnswerOrSummary) {
  std::size_t summaries = 0;
  std::size_t cut_off = 0;
  for (unsigned seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 dice(seed);
    start_over();
    start(draw_job(dice));
    const std::size_t crashes = see_through(dice);
    ASSERT_EQ(run_state(), "success") << error("settle");
    ASSERT_EQ(journal("settle").at("supersessions"), JsonArray());
    ASSERT_LE(world.calls("refund"), 6);
    const std::size_t lost = model.answers + model.summaries.size() - count_steps("model");
    ASSERT_LE(lost, crashes);
    ASSERT_EQ(replayed(), "same");
    summaries += model.summaries.size();
    cut_off += lost;
  }
  EXPECT_GT(summaries, 30U);
  EXPECT_GT(cut_off, 30U);
}

}  // namespace
}  // namespace perdure
