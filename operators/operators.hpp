#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "engine/calls/model_call.hpp"
#include "engine/calls/tool_call.hpp"

namespace perdure {

// The outside world. Used on the event loop's thread only. Every call is answered exactly once, on that
// thread, and never from inside a method of this interface.
class Operators {
 public:
  using CallId = std::uint64_t;
  using LogSink = std::function<void(std::string text)>;

  virtual ~Operators() = default;

  virtual CallId ask(ModelCall call, std::function<void(ModelReply)> done) = 0;
  // The call leaves at most once. `log` gets masked UTF-8 in few large pieces, the last of them just before
  // `done`, in the same job. When `done` runs, no process that the call started is left.
  virtual CallId call(ToolCall call, LogSink log, std::function<void(ToolReply)> done) = 0;
  // The same for a notification, which logs nothing. Its command has the engine's own rights, unless the run
  // was started by a task, a tool or an MCP server.
  virtual CallId notify(ToolCall notification, bool /*task_started_run*/,
                        std::function<void(ToolReply)> done) {
    return call(std::move(notification), [](const std::string& /*log*/) {}, std::move(done));
  }

  // Lets what has left finish, and sends nothing more: a call that waits for its turn, its delay or another
  // try is answered now, with its last failure or as not sent (errors::kWorkerLost, transient).
  virtual void wind_down(CallId call) = 0;
  // Ends the call now. What had left is answered as unknown (errors::kWorkerLost, transient).
  virtual void kill(CallId call) = 0;

  // Replaces the values of the DAG's secrets in text that did not come through a call. Any thread may ask.
  virtual std::string mask(const Dag& dag, std::string text) const = 0;
};

}  // namespace perdure
