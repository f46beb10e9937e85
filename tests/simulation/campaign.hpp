#pragma once

#include <vector>

#include "tests/simulation/chronicle.hpp"
#include "tests/simulation/climate.hpp"

namespace perdure {

// What the DAGs and the people of a seed are about. Its name is also its option.
enum class Theme : std::uint8_t { kSteps, kWaits, kEffects, kConversations };
constexpr auto names_of(Theme) { return names("steps", "waits", "effects", "conversations"); }

// Many seeds, on several threads.
struct Campaign {
  std::uint64_t first = 1;
  std::uint64_t seeds = 1;
  unsigned jobs = 1;
  Sabotage sabotage = Sabotage::kNone;
  std::optional<Guarantee> sought;  // Violations of any other are passed over.
  std::size_t most_failures = 1;    // It stops after that many.
  std::FILE* trace = nullptr;       // With one job only.
  bool only_external = false;       // It passes over the seeds without external steps.
  bool several_owners = false;
  Theme theme = Theme::kSteps;
};

struct CampaignReport {
  std::uint64_t seeds = 0;
  std::map<std::uint64_t, Violation> failures;  // By seed.
  Tallies tallies;
};

// A seed that aborts, or never gives the thread back, is named on standard error as the process dies.
CampaignReport wage(const Campaign& campaign);

std::string command_to_reproduce(std::uint64_t seed, const Campaign& campaign);

}  // namespace perdure
