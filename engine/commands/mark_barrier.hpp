#pragma once

// A person who marks a task speaks for that task alone. The tasks below it were also waiting, through it, for
// those above, and must not overtake them: no goods are shipped while the payment waits for its approval.

#include <map>

#include "engine/state/run.hpp"

namespace perdure {

// For one pass over a linked run. What it blocks is kept in Run::behind_marks.
class MarkBarrier {
 public:
  explicit MarkBarrier(Run& run) : run_(run) {}

  // Whether the task depends on a marked one that has an unfinished task above it.
  bool blocks(const Task& task);
  // Has the tasks examined again whose wait may be over, and returns whether there are any.
  bool release();

 private:
  const Task* unfinished_above(Task& marked);

  Run& run_;
  std::map<TaskNumber, const Task*> awaited_;  // By marked task.
};

}  // namespace perdure
