#pragma once

#include <memory>

#include "engine/state/attempt.hpp"

namespace perdure {

// The work outlives its worker: a task's definition changes only between attempts.
std::unique_ptr<Worker> make_worker(const AgentWork& work);
std::unique_ptr<Worker> make_worker(const CallWork& work);
std::unique_ptr<Worker> make_worker(const ValueWork& work);
std::unique_ptr<Worker> make_worker(const WaitWork& work);
std::unique_ptr<Worker> make_worker(const UndoWork& work);
// In the place of any of those, while the task has checks to finish.
std::unique_ptr<Worker> make_check_worker();

}  // namespace perdure
