#pragma once

#include <deque>
#include <functional>
#include <string>

#include "scheduler/runtime/runtime.hpp"

namespace perdure {

// Lets one piece of work at a time, in all processes, read some metadata and then change it. The
// coordinator's locks alone would not do, since the work of one process shares them.
class Turns {
 public:
  // It must call its argument once. What it has written by then is committed before the next turn can read.
  using Work = std::function<void(std::function<void()> end_turn)>;

  explicit Turns(Runtime& runtime) : runtime_(runtime) {}

  // Within a process, turns for one name come in the order of asking.
  void take(const std::string& name, Work work);

 private:
  void begin_next(const std::string& name);

  Runtime& runtime_;
  ByName<std::deque<Work>> queues_;  // The first of each has its turn.
};

}  // namespace perdure
