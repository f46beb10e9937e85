#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "journal/membership.hpp"
#include "operators/operators.hpp"
#include "tests/stories/fake_loop.hpp"

namespace perdure {

inline constexpr Duration kSimulatedToolTimeout = std::chrono::seconds(40);

// What a simulation gives the daemons that it runs: their DAGs, and their way to the outside world.
struct Workload {
  std::string folder;
  std::function<std::unique_ptr<Operators>(FakeLoop& loop, MemberId member)> make_operators;
  std::function<void(const std::vector<Write>&)> on_commit;  // When the store has it, and nobody knows yet.
  std::function<void(MemberId)> on_crash;                    // Of one of several daemons, if it matters.
};

}  // namespace perdure
