#include "tests/simulation/chronicle.hpp"

namespace perdure {

void Chronicle::count(std::string_view situation) {
  auto tally = tallies_.find(situation);
  if (tally == tallies_.end()) tally = tallies_.emplace(situation, 0).first;
  ++tally->second;
}

void Chronicle::write(std::string_view line) const {
  if (violation_) return;
  const std::string time = clock == nullptr ? "" : format_timestamp(clock->now()).substr(11, 12);
  fmt::print(trace_, "{:12} {}\n", time, line);
  std::fflush(trace_);
}

void Chronicle::keep(Violation violation) {
  tell("VIOLATION of {}: {}", name_of(violation.guarantee), violation.message);
  if (!violation_) violation_ = std::move(violation);
}

}  // namespace perdure
