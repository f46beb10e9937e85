#pragma once

// The DAGs of a seed: `top` calls `middle` or `leaf`, and `middle` calls `leaf`.
//
// Every run has the param `who`: the id of the run at the top, and then the name of each call on the way
// down, as in "r1.t0.t2c1". Effects are named after it. So the checks know a child, its parent and its
// effects by what was asked for, whatever ids the engine gives them.

#include <map>
#include <optional>
#include <string>

#include "tests/simulation/chronicle.hpp"
#include "tests/simulation/dice.hpp"

namespace perdure {

// What the checks must know of a file.
struct WaitingDag {
  std::optional<unsigned> max_active_runs;
  std::optional<unsigned> key_limit;  // Its key is the param `customer`.
  std::optional<Duration> timeout;
  // The length of a sleep or the timeout of a wait for a signal, by the name of its task or tool.
  std::map<std::string, Duration, std::less<>> lengths;
  // How often a task's model calls a tool, by "TASK TOOL".
  std::map<std::string, unsigned, std::less<>> calls;
};
using WaitingDags = std::map<std::string, WaitingDag, std::less<>>;

WaitingDags write_waiting_dags(const std::string& folder, Dice& dice, Chronicle& chronicle);

// Empty for a run at the top.
inline std::string parent_of(std::string_view who) {
  const std::size_t dot = who.rfind('.');
  return std::string(who.substr(0, dot == std::string_view::npos ? 0 : dot));
}

}  // namespace perdure
