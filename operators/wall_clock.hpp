#pragma once

#include <chrono>

#include "engine/base/time.hpp"

namespace perdure {

// For code that has no event loop. Whatever decides about runs asks its loop, so that tests can set the time.
inline Timestamp wall_clock_now() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

}  // namespace perdure
