#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "scheduler/http/message.hpp"
#include "tests/simulation/unreliable_world.hpp"

namespace perdure {

// The code that a process runs. It ends with ExternalProcess::exit().
class ExternalProgram {
 public:
  virtual ~ExternalProgram() = default;
  virtual void start() = 0;
};

// One process of a task that reports its own steps. It is the client of the step protocol, as the Python
// package is, and knows only what the endpoint replies. It pauses before its requests, hangs, is killed,
// ignores an order to stop, and leaves behind children that use its token.
//
// Its program is that of the file as it is when it starts, since a script can change without a `clear`.
class ExternalProcess {
 public:
  using OnReply = std::function<void(const Json& reply)>;

  ExternalProcess(EventLoop& loop, Stage& shared, UnreliableWorld& world, RequestHandler& endpoint,
                  const ToolCall& call, std::function<void(ToolReply)> done);
  ExternalProcess(const ExternalProcess&) = delete;
  ExternalProcess& operator=(const ExternalProcess&) = delete;
  ~ExternalProcess() = default;

  // Neither this nor exit() does anything once it has ended.
  void kill();
  // Without an output its program has raised an error, or was told to stop.
  void exit(std::optional<std::string> output);

  // `route` follows "/api/v1/steps". A patient request is made again until its verdict is not `later`.
  void request(std::string route, JsonObject body, OnReply on_reply);
  void request_patiently(std::string route, JsonObject body, OnReply on_reply);
  void finish(const Json& go, JsonObject ending, OnReply on_reply);

  // Each begins a step, and does what it is told. `on_end` gets the verdict `replay` or `wait`.
  void call_tool(const ToolPlan& tool, JsonObject intent, std::function<void()> on_first_verdict,
                 OnReply on_end);
  void ask_model(const Transcript& transcript, JsonObject intent, OnReply on_end);

  Stage& stage;
  const Blueprint& code;
  const TaskName task;

 private:
  struct ToolUse {
    ToolPlan tool;
    Json arguments;
    bool is_in_script = false;
    OnReply on_end;
  };

  void after_pause(std::function<void()> job);
  void post(const std::string& route, const JsonObject& body, OnReply on_reply);
  void follow(const ToolUse& step, const Json& reply);
  void act(const ToolUse& step, const Json& go, const Json& arguments);
  void ignore_stop();
  void end(ToolReply reply);
  void use_stale_token(const std::string& route, const std::string& body);

  EventLoop& loop_;
  UnreliableWorld& world_;
  RequestHandler& endpoint_;
  const std::string token_;
  const unsigned revision_;  // Of the task's definition.
  std::function<void(ToolReply)> done_;
  std::unique_ptr<ExternalProgram> program_;
  std::set<Operators::CallId> calls_;
  std::string last_finish_;             // The route that finishes the latest step that went.
  unsigned unanswered_ = 0;             // Requests.
  unsigned requests_until_mishap_ = 0;  // 0 for none.
  Timestamp hangs_until_;
  bool was_told_to_stop_ = false;
  bool has_ended_ = false;
};

// The members of a tool's intent that its declaration gives.
JsonObject tool_intent(const ToolPlan& tool, const Json& arguments);
// What a model is told of a step that has ended, if it has a result.
std::optional<ToolResult> result_in(const Json& reply);

std::unique_ptr<ExternalProgram> make_agent_program(ExternalProcess& process, const AgentPlan& agent,
                                                    std::string prompt);
std::unique_ptr<ExternalProgram> make_script_program(ExternalProcess& process, const TaskPlan& plan);

}  // namespace perdure
