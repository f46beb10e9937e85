#pragma once

#include <fmt/core.h>

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "scheduler/workers/step_endpoint.hpp"
#include "tests/stories/step_connection.hpp"
#include "tests/stories/story.hpp"

namespace perdure {

// A story that plays the process of the task "job", which reports its own steps. It acts and asks its model
// only when it is told to go, and counts both.
class ExternalStory : public Story {
 protected:
  // A request, whose reply is null until it has come.
  struct Exchange {
    std::shared_ptr<Json> reply = std::make_shared<Json>();
    std::shared_ptr<StepConnection> connection;
  };

  // `keys` are more keys of the task, each after a comma.
  void start_job(std::string_view keys = "") {
    endpoint_ = std::make_unique<StepEndpoint>(engine->runtime);
    start(fmt::format(
        "models:\n  main: {{api: openai-chat, name: main}}\ntasks:\n  job: {{command: [job]{}}}\n", keys));
  }
  void start_job_afresh() {
    endpoint_.reset();
    start_over();
    effects.clear();
    start_job();
  }
  void restart_engine() {
    endpoint_.reset();
    crash();
    endpoint_ = std::make_unique<StepEndpoint>(engine->runtime);
  }
  // The task's next attempt, or its next process, starts within the second that this lets pass.
  void exit_with(int code) {
    world.processes.back().exit(code == 0 ? Delivery::kSucceeded : Delivery::kErrored, "finished");
    pass(1s);
  }
  void fail_and_retry() {
    exit_with(1);
    ASSERT_EQ(refusal_of(retry()), "");
  }

  Exchange send_as(const std::string& token, const std::string& path, std::string_view body) {
    Exchange exchange;
    exchange.connection = StepConnection::post(
        *endpoint_, token, path, std::string(body),
        [kept = exchange.reply](int /*status*/, Json reply) { *kept = std::move(reply); });
    pass(1ms);
    return exchange;
  }
  // `route` follows "/api/v1/steps".
  Exchange request(const std::string& route, std::string_view body) {
    return send_as(world.processes.back().token, "api/v1/steps" + route, body);
  }
  Json begin(std::string_view intent) { return *request("", intent).reply; }
  Json finish(const Json& go, std::string_view ending) {
    return *request(fmt::format("/{}/finish", number_of(go)), ending).reply;
  }

  // The intent of a call for that order. `members` are more of them, each after a comma.
  static std::string intent(std::string_view tool, int order, std::string_view members = "") {
    return fmt::format(R"({{"name": "{}", "arguments": {{"order": {}}}{}}})", tool, order, members);
  }
  static std::string refund(int order, std::string_view members = "") {
    return intent("refund", order, members);
  }
  // The members that make it a call of that answer.
  static std::string in(const Json& answer, int call) {
    return fmt::format(R"(, "parent": {}, "call": {})", number_of(answer), call);
  }

  // Takes a tool's step. If it acts, its result is "resultN" unless `ending` says otherwise.
  Json call(const std::string& asked, std::string_view ending = "") {
    Json go = begin(asked);
    if (verdict_of(go) != "go") return go;
    const Json wanted = json_of(asked);
    const Json& arguments = (json_member(go, "arguments") != nullptr ? go : wanted).at("arguments");
    effects += fmt::format("{}{}{}", effects.empty() ? "" : " ", json_text(wanted, "name"),
                           to_json(arguments.at("order")));
    const std::string success =
        fmt::format(R"({{"outcome": "succeeded", "result": "result{}"}})", ++results_);
    return finish(go, ending.empty() ? success : ending);
  }

  // Takes a model's step, which opens a conversation unless it has a parent. The model asks for a refund of
  // each order.
  Json answer(std::string_view history, std::initializer_list<int> orders = {}, const Json& parent = {}) {
    JsonObject asked{{"kind", "model"}, {"name", "main"}};
    asked["request"].emplace_object()["history"] = history;
    if (!parent.is_null()) asked["parent"] = number_of(parent);
    Json go = begin(to_json(asked));
    if (verdict_of(go) != "go") return go;
    JsonObject ending{{"outcome", "succeeded"}, {"result", fmt::format("answer{}", ++answers_paid_for)}};
    JsonArray& calls = ending["calls"].emplace_array();
    for (const int order : orders)
      calls.emplace_back(
          JsonObject{{"tool", "refund"}, {"arguments", fmt::format(R"({{"order": {}}})", order)}});
    return finish(go, to_json(ending));
  }

  static std::string verdict_of(const Json& reply) { return std::string(json_text(reply, "verdict")); }
  static std::string result_of(const Json& reply) { return std::string(json_text(reply, "result")); }
  static int number_of(const Json& reply) { return reply.at("step").to_number<int>(); }
  // The kinds of the open interrupts, and the orders that they are about.
  std::string questions() {
    std::string text;
    for (const Json& open : inbox()) {
      const Json* order = json_member(open.at("arguments"), "order");
      text += fmt::format("{}{}:{}", text.empty() ? "" : " ", json_text(open, "kind"),
                          order == nullptr ? "job" : to_json(*order));
    }
    return text;
  }

  static constexpr const char* kNeedsApproval = R"(, "approval": "always")";
  static constexpr const char* kExitCode1 =
      R"({"outcome": "errored", "result": "broke", "saw": [{"exit_code": 1}]})";

  std::string effects;  // Such as "refund17 mail17".
  int answers_paid_for = 0;

 private:
  std::unique_ptr<StepEndpoint> endpoint_;
  int results_ = 0;
};

}  // namespace perdure
