#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "engine/calls/render.hpp"
#include "operators/operators.hpp"
#include "tests/stories/fake_loop.hpp"

namespace perdure {

// The outside world, which outlives the engine. It counts what reaches it. A tool is known by the first word
// of its command, or as SERVER/TOOL, and a model gives the answers that the DAG scripts for it.
struct World {
  struct Behaviour {
    Duration takes = std::chrono::milliseconds(1);
    Delivery delivery = Delivery::kSucceeded;
    std::optional<std::string> output;  // By default the tool's name, its input and how often it has run.
  };
  struct Received {
    std::string tool;
    std::string input;
    std::string key;
  };

  // That of a task in an engine with a step endpoint. It runs until the story ends it or the engine kills it.
  struct Process {
    std::string token;
    std::function<void(Delivery, std::string output)> exit;
    bool was_killed = false;
  };

  int calls(std::string_view tool) const {
    return static_cast<int>(std::ranges::count(received, tool, &Received::tool));
  }
  int asked(std::string_view turn) const { return static_cast<int>(std::ranges::count(requests, turn)); }

  // How each tool's next calls go. When its list runs out, it succeeds at once.
  std::map<std::string, std::deque<Behaviour>> next;
  // Failures to give in place of an answer, by "MODEL:TURN".
  std::map<std::string, std::deque<Failure>> model_failures;
  // If set, it answers in place of the script.
  std::function<ModelReply(const Transcript&)> model;
  Duration model_takes = std::chrono::milliseconds(1);
  // What each MCP server lists, as JSON. To ask for that is a call of SERVER/list.
  std::map<std::string, std::string> listings;
  int sessions_closed = 0;

  std::deque<Process> processes;
  std::vector<Received> received;
  std::vector<std::string> requests;        // As "MODEL:TURN".
  std::map<std::string, std::string> told;  // The results in the last such request, joined by "|".
  std::map<std::string, Transcript> sent;   // That request.
};

class FakeOperators final : public Operators {
 public:
  FakeOperators(FakeLoop& loop, World& world) : loop_(loop), world_(world) {}

  CallId ask(ModelCall call, std::function<void(ModelReply)> done) override {
    const Transcript& transcript = *call.transcript;
    if (transcript.relayed) return answer_gateway(std::move(done));
    const std::string turn = transcript.model->id + ":" + std::to_string(transcript.turns.size() + 1);
    world_.requests.push_back(turn);
    world_.sent[turn] = transcript;
    std::string& told = world_.told[turn] = "";
    for (const Turn& earlier : transcript.turns) {
      for (const auto& result : earlier.results) told += result->content.text() + "|";
    }
    ModelReply reply = world_.model ? world_.model(transcript)
                                    : ModelReply{transcript.script.at(transcript.turns.size()), {1, 10, 2}};
    if (auto& failures = world_.model_failures[turn]; !failures.empty()) {
      reply = {failures.front()};
      failures.pop_front();
    }
    return start(world_.model_takes,
                 [done, reply](bool killed) { done(killed ? ModelReply{lost()} : reply); });
  }

  CallId call(ToolCall call, LogSink /*log*/, std::function<void(ToolReply)> done) override {
    if (call.access && !call.access->token.empty()) return run_process(call.access->token, std::move(done));
    if (call.mcp && call.mcp->action == McpRequest::Action::kClose) {
      ++world_.sessions_closed;
      return start(std::chrono::milliseconds(1), [done](bool) { done({Delivery::kSucceeded}); });
    }
    const auto& process = std::get<ProcessTarget>(call.target);
    const bool lists = call.mcp && call.mcp->action == McpRequest::Action::kList;
    const std::string tool =
        !call.mcp ? show(process.argv.front())
                  : call.mcp->server + "/" + (lists ? "list" : json_to_text(call.mcp->tool.at("name")));
    const std::string input = call.mcp ? to_json(call.mcp->arguments) : show(process.input);
    World::Behaviour behaviour;
    if (lists) behaviour.output = world_.listings.at(tool.substr(0, tool.find('/')));
    if (auto& planned = world_.next[tool]; !planned.empty()) {
      behaviour = planned.front();
      planned.pop_front();
    }
    if (behaviour.delivery != Delivery::kNotSent)
      world_.received.push_back({tool, input, call.idempotency_key});
    ToolReply reply{behaviour.delivery,
                    behaviour.output.value_or(tool + input + "#" + std::to_string(world_.calls(tool))),
                    {FailureClass::kTransient, errors::kCommandFailed, "it went wrong"}};
    if (call.timeout && behaviour.takes > *call.timeout) {
      behaviour.takes = *call.timeout;
      reply = {Delivery::kUnknown, "", {FailureClass::kTransient, errors::kTimeout, "it timed out"}};
    }
    return start(call.delay + behaviour.takes, [done, reply](bool killed) {
      done(killed ? ToolReply{Delivery::kUnknown, "", lost()} : reply);
    });
  }

  void wind_down(CallId /*call*/) override {}
  void kill(CallId call) override {
    loop_.post([this, call] { finish(call, true); });
  }
  std::string mask(const Dag& /*dag*/, std::string text) const override { return text; }

 private:
  static Failure lost() { return {FailureClass::kTransient, errors::kWorkerLost, "it was killed"}; }

  // The provider takes a second, and its reply's body is {"answer": N}.
  CallId answer_gateway(std::function<void(ModelReply)> done) {
    world_.requests.emplace_back("gateway");
    Answer answer;
    answer.provider_state = to_json(JsonObject{{"answer", world_.asked("gateway")}});
    return start(std::chrono::seconds(1), [done = std::move(done), answer](bool killed) {
      done(killed ? ModelReply{lost()} : ModelReply{answer, {1, 10, 2}});
    });
  }

  CallId run_process(const std::string& token, std::function<void(ToolReply)> done) {
    World::Process& process = world_.processes.emplace_back();
    process.token = token;
    process.exit = [this, done, call = ++last_call_](Delivery delivery, std::string output) {
      if (under_way_.erase(call) == 0) return;
      done(
          {delivery, std::move(output), {FailureClass::kTransient, errors::kCommandFailed, "it went wrong"}});
    };
    under_way_.emplace(last_call_, [&process, done = std::move(done)](bool /*killed*/) {
      process.was_killed = true;
      done({Delivery::kUnknown, "", lost()});
    });
    return last_call_;
  }

  CallId start(Duration takes, std::function<void(bool)> answer) {
    under_way_.emplace(++last_call_, std::move(answer));
    loop_.after(takes, [this, call = last_call_] { finish(call, false); });
    return last_call_;
  }

  void finish(CallId call, bool killed) {
    if (auto answer = under_way_.extract(call)) answer.mapped()(killed);
  }

  FakeLoop& loop_;
  World& world_;
  std::map<CallId, std::function<void(bool)>> under_way_;
  CallId last_call_ = 0;
};

}  // namespace perdure
