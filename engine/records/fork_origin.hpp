#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/base/json.hpp"

namespace perdure {

// What makes a run a fork. engine/replay/forks.hpp has the rules.
struct ForkOrigin {
  // The run that was forked, the one that that is a fork of, and so on. A fork's child has none if the
  // source had no such child.
  std::vector<std::string> sources;
  std::uint32_t from_step = 0;    // Answers from this step of the first source on are asked for anew,
  std::string task;               // in this task, or if it is empty in all.
  JsonObject pretend;             // Results as text, by the name of a tool, a task or a guardrail.
  std::vector<std::string> live;  // The `command` and `shell` tasks that may run.

  bool operator==(const ForkOrigin&) const = default;
};

}  // namespace perdure
