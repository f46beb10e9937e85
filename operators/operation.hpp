#pragma once

#include <functional>
#include <string>

#include "engine/calls/model_call.hpp"
#include "engine/calls/tool_call.hpp"

namespace perdure {

// A call whose turn has come. It concludes exactly once, perhaps from inside one of these methods or while it
// is being started. After that it does nothing, and is only destroyed, from a later job. Destroying it
// earlier abandons the call.
class Operation {
 public:
  using ConcludeTool = std::function<void(ToolReply reply, std::string last_log)>;
  using ConcludeModel = std::function<void(ModelReply reply)>;

  Operation() = default;
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  virtual ~Operation() = default;

  // As in Operators.
  virtual void wind_down() {}
  virtual void kill() = 0;
};

// Fills in ToolReply::parsed_output.
inline void parse_output(ToolReply& reply) {
  if (reply.delivery != Delivery::kSucceeded) return;
  if (auto value = parse_json(reply.output)) reply.parsed_output = *std::move(value);
}

// The reply to a call that was stopped while it waited for its turn.
inline ToolReply stopped_before_sending() {
  return {Delivery::kNotSent,
          {},
          {FailureClass::kTransient, errors::kWorkerLost, "the call was stopped before it was sent"}};
}

}  // namespace perdure
