#pragma once

// How far the effects of each answer have got in a running attempt. It is never stored, since replay reports
// each call again. engine/replay/call_order.hpp has the rules that read and change it.

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "engine/records/step_path.hpp"
#include "engine/records/tool_id.hpp"

namespace perdure {

// An effect that has not succeeded, and so stands in the way of later calls.
struct Obstacle {
  enum class State : std::uint8_t {
    kActive,    // It is running, or will without a person.
    kBlocked,   // It waits for a person, or for another call that does.
    kFailed,    // It has an error for a result, or was rejected.
    kNoResult,  // It failed with nothing for the model, so a retry makes it again.
  };
  State state = State::kActive;
  std::string tool;
  bool is_request = false;  // A person was asked about it.
  bool is_agent = false;
  std::map<std::string, bool> failures;  // Of an agent: its tools whose last call failed, with `is_request`.

  bool has_ended() const { return state >= State::kFailed; }
};

struct AnswerEffects {
  // The numbers are positions in the answer.
  struct Calls {
    std::map<std::uint32_t, Obstacle> obstacles;
    std::map<std::pair<ToolId, std::string>, std::uint32_t> firsts;  // By tool and digest of the arguments.
  };
  std::map<StepPath, Calls> answers;
  bool inner_agent_moved = false;
};

}  // namespace perdure
