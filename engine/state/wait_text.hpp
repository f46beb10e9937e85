#pragma once

#include <string>

#include "engine/state/run.hpp"

namespace perdure {

// Each goes on from a task's or a run's name: "sleeps until ...", "waits for signal ...".
std::string describe(const EventWait& wait);
// Its first wait for a person or an event, or "".
std::string describe_waits(const Run& run, const Task& task);
// Its first pending check, or "".
std::string describe_checks(const Task& task);
// What a run that is waiting waits for, with the task that does.
std::string describe_waits(const Run& run);

}  // namespace perdure
