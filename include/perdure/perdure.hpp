#pragma once

// Perdure's C++ library: an agent loop whose steps are journaled. docs/library.md is the manual.

#include "perdure/agent.hpp"
#include "perdure/run.hpp"

namespace perdure {
using namespace v1;
}  // namespace perdure
