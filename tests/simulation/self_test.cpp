#include "tests/simulation/self_test.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "engine/base/check.hpp"

namespace perdure {
namespace {

// Each found a fault in the product. A change of the generator gives them other meanings, so each fault also
// has a test in tests/stories/.
constexpr auto kRegressionSeeds = std::to_array<std::uint64_t>({
    12,     // A timer was set again and again after a failed write.
    1068,   // Two equal calls in doubt were resent under one key.
    20052,  // A leave to repeat a keyed call covered another task's later one, after a reuse,
    25368,  // and after a later call of its own.
    25675,  // An approval outlived a clear of its call, which was in doubt.
    60853,  // An approval stood though the call that it had shown was sent again, after a third.
});

bool regression_seeds_pass() {
  return std::ranges::all_of(kRegressionSeeds, [](std::uint64_t seed) {
    const Campaign campaign{.first = seed};
    return print_failures(campaign, wage(campaign));
  });
}

std::string trace_of(std::uint64_t first, std::uint64_t seeds, bool several_owners = false) {
  char* bytes = nullptr;
  std::size_t size = 0;
  std::FILE* file = ::open_memstream(&bytes, &size);
  PERDURE_CHECK(file != nullptr);
  wage({.first = first,
        .seeds = seeds,
        .most_failures = seeds,
        .trace = file,
        .several_owners = several_owners});
  std::fclose(file);
  std::string trace(bytes, size);
  std::free(bytes);
  return trace;
}

// Whether it is played alone or after others, and whether it is traced or not.
bool seeds_repeat_themselves() {
  constexpr std::uint64_t kSeeds = 12;
  std::string one_by_one;
  for (std::uint64_t seed = 1; seed <= kSeeds; ++seed) one_by_one += trace_of(seed, 1);
  std::FILE* nowhere = std::fopen("/dev/null", "we");
  const bool tracing_changes_nothing =
      wage({.seeds = kSeeds, .trace = nowhere}).tallies == wage({.seeds = kSeeds}).tallies;
  std::fclose(nowhere);
  if (tracing_changes_nothing && !one_by_one.empty() && one_by_one == trace_of(1, kSeeds) &&
      trace_of(1, 1, true) + trace_of(2, 1, true) == trace_of(1, 2, true))
    return true;
  fmt::print("the first {} seeds do not repeat themselves\n", kSeeds);
  return false;
}

bool is_caught(Sabotage sabotage, Guarantee guarantee, unsigned jobs) {
  constexpr std::uint64_t kMostSeeds = 500;
  const CampaignReport report = wage({.seeds = kMostSeeds,
                                      .jobs = jobs,
                                      .sabotage = sabotage,
                                      .sought = guarantee,
                                      .several_owners = sabotage >= Sabotage::kSharesHolds});
  if (report.failures.empty()) {
    fmt::print("the sabotage {} broke no {} assertion in {} seeds\n", name_of(sabotage), name_of(guarantee),
               kMostSeeds);
    return false;
  }
  fmt::print("the sabotage {} is caught by {} at seed {}\n", name_of(sabotage), name_of(guarantee),
             report.failures.begin()->first);
  return true;
}

}  // namespace

bool print_failures(const Campaign& campaign, const CampaignReport& report) {
  for (const auto& [seed, violation] : report.failures) {
    fmt::print("seed {}: {}: {}\n  {}\n", seed, name_of(violation.guarantee), violation.message,
               command_to_reproduce(seed, campaign));
  }
  return report.failures.empty();
}

bool test_the_simulator(unsigned jobs) {
  constexpr auto kExpected = std::to_array<std::pair<Sabotage, Guarantee>>({
      {Sabotage::kSkipsSync, Guarantee::kAcknowledged},
      {Sabotage::kSkipsSync, Guarantee::kOnce},
      {Sabotage::kSkipsSync, Guarantee::kReplay},
      {Sabotage::kReportsEarly, Guarantee::kOnce},
      {Sabotage::kPassesBarriers, Guarantee::kAcknowledged},
      {Sabotage::kFlipsBit, Guarantee::kChain},
      {Sabotage::kResendsSilently, Guarantee::kOnce},
      {Sabotage::kHidesDoubt, Guarantee::kOnce},
      {Sabotage::kSwallowsReply, Guarantee::kEnding},
      {Sabotage::kSharesHolds, Guarantee::kKey},
      {Sabotage::kGrantsAllSlots, Guarantee::kLimit},
      {Sabotage::kHidesExpiry, Guarantee::kStop},
  });
  bool passed = regression_seeds_pass();
  passed &= seeds_repeat_themselves();
  for (const auto& [sabotage, guarantee] : kExpected) passed &= is_caught(sabotage, guarantee, jobs);
  return passed;
}

}  // namespace perdure
