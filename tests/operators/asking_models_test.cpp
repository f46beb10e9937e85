#include "tests/operators/conversation.hpp"
#include "tests/operators/live_fixture.hpp"
#include "tests/operators/loopback_server.hpp"

namespace perdure {
namespace {

class AskingModels : public LiveFixture {
 protected:
  Operators::CallId start_asking(const std::string& base_url) {
    transcript_->base_url = Pieces{text_piece(base_url)};
    reply_.reset();
    const auto id = operators_->ask({transcript_}, [this](ModelReply reply) {
      EXPECT_FALSE(reply_) << "answered twice";
      reply_ = std::move(reply);
      loop_.stop();
    });
    EXPECT_FALSE(reply_) << "answered from inside ask()";
    return id;
  }
  ModelReply wait_for_model() {
    run_until([this] { return reply_.has_value(); });
    return reply_.value_or(ModelReply{});
  }
  ModelReply ask(const std::string& base_url = "") {
    start_asking(base_url);
    return wait_for_model();
  }

  ModelDef model_{.id = "main", .base_url = Template::literal("set by each test")};
  std::shared_ptr<Transcript> transcript_ = std::make_shared<Transcript>(
      Transcript{.dag = dag_, .model = &model_, .model_name = "m", .prompt = "Hi"});
  std::optional<ModelReply> reply_;
  const LoopbackServer::Reply hello_ = LoopbackServer::reply(
      200, R"({"choices": [{"message": {"content": "Hello sk-12345678"}}], "usage": {"prompt_tokens": 5}})");
  const LoopbackServer::Reply busy_ = LoopbackServer::reply(503, "busy", "retry-after-ms: 1\r\n");
};

TEST_F(AskingModels, SendsTheNamedKeyAndMasksIt) {
  const LoopbackServer server({hello_});
  set_variable("OPENAI_API_KEY", "sk-not-for-this-server");
  EXPECT_EQ(kind_of_reply(ask(server.url("/v1/"))), "answer");
  EXPECT_TRUE(contains(server.requests().at(0).head, "POST /v1/chat/completions HTTP"));
  EXPECT_FALSE(contains(server.requests().at(0).head, "Authorization"));
  EXPECT_EQ(json_text(json_of(server.requests().at(0).body), "model"), "m");

  model_.api_key_env = "KEY";
  EXPECT_EQ(kind_of_reply(ask(server.url())), "permanent MissingSecretError");
  set_variable("KEY", "sk-12345678");
  EXPECT_EQ(words_of_reply(ask(server.url())), "Hello ***[masked:KEY]");
  ASSERT_EQ(server.requests().size(), 2U);
  EXPECT_TRUE(contains(server.requests()[1].head, "Authorization: Bearer sk-12345678\r\n"));
}

TEST_F(AskingModels, TriesAgainOnlyAfterTransientFailures) {
  struct Case {
    std::vector<LoopbackServer::Reply> replies;
    std::string kind;
    std::size_t requests;
  };
  const std::vector<Case> cases = {
      {{busy_, busy_, hello_}, "answer", 3},
      {{{.hang_up = true}, hello_}, "answer", 2},
      {{busy_}, "transient ModelUnavailableError", 3},
      {{LoopbackServer::reply(401, "")}, "permanent ModelAuthenticationError", 1},
      {{LoopbackServer::reply(200, R"({"choices": [{"finish_reason": "length"}]})")},
       "model_at_fault ModelTruncatedError",
       1},
  };
  for (const auto& [replies, kind, requests] : cases) {
    const LoopbackServer server(replies);
    EXPECT_EQ(kind_of_reply(ask(server.url())), kind);
    EXPECT_EQ(server.requests().size(), requests) << kind;
  }
}

TEST_F(AskingModels, CountsEveryAnswerThatWasPaidFor) {
  const LoopbackServer server(
      {busy_,
       LoopbackServer::reply(200, R"({"choices": [{"error": {"code": 502}}], "usage": {"prompt_tokens": 2}})",
                             "retry-after-ms: 1\r\n"),
       hello_});
  EXPECT_EQ(ask(server.url()).usage, (Usage{2, 7, 0}));
}

TEST_F(AskingModels, WaitsAMinuteAtMostAndNotWhileWindingDown) {
  const LoopbackServer server({LoopbackServer::reply(429, "", "retry-after-ms: 60001\r\n"),
                               LoopbackServer::reply(429, "slow", "Retry-After: 60\r\n")});
  EXPECT_EQ(std::get<Failure>(ask(server.url("/other")).outcome).retry_after,
            std::chrono::milliseconds(60'001));

  const auto id = start_asking(server.url());
  loop_.at(loop_.now() + std::chrono::milliseconds(200), [this] { loop_.stop(); });
  loop_.run();
  EXPECT_FALSE(reply_);
  operators_->wind_down(id);
  EXPECT_EQ(words_of_reply(wait_for_model()), "model \"main\" at " + server.url() + ": status 429: slow");
  EXPECT_EQ(server.requests().size(), 2U);
}

TEST_F(AskingModels, WindingDownLetsTheRequestFinishButNotRepeat) {
  const LoopbackServer server({hello_, busy_});
  operators_->wind_down(start_asking(server.url()));
  EXPECT_EQ(kind_of_reply(wait_for_model()), "answer");
  operators_->wind_down(start_asking(server.url()));
  EXPECT_EQ(kind_of_reply(wait_for_model()), "transient ModelUnavailableError");
  EXPECT_EQ(server.requests().size(), 2U);
}

TEST_F(AskingModels, ASilentProviderIsKilledOrTimesOut) {
  const LoopbackServer server({LoopbackServer::Reply{}}, [this] { loop_.stop(); });
  const auto id = start_asking(server.url());
  run_until([&] { return server.requests().size() == 1; });
  operators_->kill(id);
  EXPECT_EQ(kind_of_reply(wait_for_model()), "transient WorkerLostError");
  model_.timeout = std::chrono::milliseconds(500);
  model_.request_retries = 0;
  EXPECT_EQ(kind_of_reply(ask(server.url())), "transient TimeoutError");
  EXPECT_EQ(server.requests().size(), 2U);
}

TEST_F(AskingModels, ALongPauseTurnsAwayLaterRequestsForThatModelOnly) {
  const LoopbackServer server({LoopbackServer::reply(429, "", "Retry-After: 3600\r\n"), hello_});
  ask(server.url());
  const ModelReply turned_away = ask(server.url("/"));
  EXPECT_EQ(kind_of_reply(turned_away), "transient ModelRateLimitError");
  EXPECT_GT(std::get<Failure>(turned_away.outcome).retry_after, std::chrono::minutes(50));
  EXPECT_EQ(server.requests().size(), 1U);
  transcript_->model_name = "another";
  EXPECT_EQ(kind_of_reply(ask(server.url())), "answer");
}

TEST_F(AskingModels, ARequestThatWaitsIsStoppedAtOnceAndNeverTimesOut) {
  const LoopbackServer server({LoopbackServer::Reply{}, hello_}, [this] { loop_.stop(); });
  model_.max_concurrency = 1;
  transcript_->base_url = Pieces{text_piece(server.url())};
  const auto holder = operators_->ask({transcript_}, [](const ModelReply&) {});
  run_until([&] { return server.requests().size() == 1; });
  for (const auto stop : {&Operators::wind_down, &Operators::kill}) {
    (*operators_.*stop)(start_asking(server.url()));
    const ModelReply stopped = wait_for_model();
    EXPECT_EQ(kind_of_reply(stopped), "transient WorkerLostError");
    EXPECT_TRUE(contains(words_of_reply(stopped), "before it was sent"));
  }

  model_.timeout = std::chrono::milliseconds(1);
  start_asking(server.url());
  loop_.at(loop_.now() + std::chrono::milliseconds(20), [&] {
    EXPECT_FALSE(reply_);
    EXPECT_EQ(server.requests().size(), 1U);
    model_.timeout = std::chrono::minutes(1);
    operators_->kill(holder);
  });
  EXPECT_EQ(kind_of_reply(wait_for_model()), "answer");
}

TEST_F(AskingModels, AStreamCountsOnceItsLastEventHasCome) {
  const auto unfinished_body = [](const std::string& last, bool hang_up) {
    return LoopbackServer::Reply{
        "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: 9999\r\n\r\n"
        R"(data: {"choices": [{"delta": {"content": "Hi"}}]})"
        "\n\n" +
            last,
        hang_up};
  };
  model_.request_retries = 0;
  const LoopbackServer server({unfinished_body("", true), unfinished_body("data: [DONE]\n\n", true),
                               unfinished_body("data: [DONE]\n\n", false)});
  EXPECT_EQ(kind_of_reply(ask(server.url())), "transient ConnectionError");
  EXPECT_EQ(words_of_reply(ask(server.url())), "Hi");
  EXPECT_EQ(words_of_reply(ask(server.url())), "Hi");
}

TEST_F(AskingModels, AScriptAnswersTurnByTurnUntilItEnds) {
  model_.api = ModelApi::kScripted;
  transcript_->script = {{.calls = {{"", "f", "{}"}, {"", "g", "{}"}}},
                         {.text = std::string("Bye ") + kToken}};
  const ModelReply first = ask();
  const auto& answer = std::get<Answer>(first.outcome);
  EXPECT_NE(answer.calls.at(0).id, answer.calls.at(1).id);
  EXPECT_EQ(first.usage, (Usage{1, 0, 0}));
  add_turn(*transcript_, answer);
  EXPECT_EQ(words_of_reply(ask()), "Bye ***[masked:TOKEN]");
  add_turn(*transcript_, answer);
  const ModelReply past = ask();
  EXPECT_EQ(kind_of_reply(past), "permanent ConfigurationError");
  EXPECT_TRUE(contains(words_of_reply(past), "\"main\" has 2 answers, but answer 3"));
}

}  // namespace
}  // namespace perdure
