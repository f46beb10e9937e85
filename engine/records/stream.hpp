#pragma once

#include <cstdint>

namespace perdure {

// A task's place in its run, from 1, in the order the run learned of them. It never changes.
using TaskNumber = std::uint32_t;
inline constexpr TaskNumber kWholeRun = 0;

// A run's records form one sequence, but are read apart: the state of the whole run to schedule it, one
// task's steps to run that task, one task's log to show it. The numbers are stored.
enum class Channel : std::uint8_t { kState = 0, kSteps = 1, kLog = 2 };

}  // namespace perdure
