#include "tests/simulation/self_test.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "engine/base/check.hpp"
#include "tests/simulation/owners/stale_claim.hpp"

namespace perdure {
namespace {

// Each found a fault in the product. A change of the generator gives them other meanings, so each fault also
// has a test in tests/stories/.
constexpr auto kRegressionSeeds = std::to_array<std::uint64_t>({
    39,     // A call in doubt was told as failed when its resend got an error.
    53,     // A once task was retried after an exit code.
    154,    // An approval covered a repeat that its request had not shown.
    709,    // A call that had failed was forgotten when its tool was renamed.
    18816,  // A process was given its call's first failure again, though the next send was in doubt.
    21673,  // A person's word did not settle a call in doubt whose resend could not leave.
});

// The same for the simulations of waits and effects, where most faults also have a mutant that brings them
// back.
constexpr auto kRegressionsOfWaits = std::to_array<Campaign>({
    // A parent ended before the child of a wait that it had given up.
    {.first = 21, .theme = Theme::kWaits},
    // What a child's child used after the child had ended never reached the top.
    {.first = 66, .theme = Theme::kWaits},
    // A run that slept lost its place under max_active_runs when its daemon died.
    {.first = 2, .several_owners = true, .theme = Theme::kWaits},
    // A parent's own retry sent a call again that had broken off while the child was being cancelled.
    {.first = 561, .theme = Theme::kWaits},
    // Runs that waited for a parent's place filled every daemon, and its child never started.
    {.first = 4612, .several_owners = true, .theme = Theme::kWaits},
    // A run that was back from a wait took the place of one that was changing hands.
    {.first = 3922, .several_owners = true, .theme = Theme::kWaits},
});

constexpr auto kRegressionsOfEffects = std::to_array<Campaign>({
    // A child that its parent's timeout had cancelled gave its check one try, and asked a person.
    {.first = 27, .theme = Theme::kEffects},
    // A call that the undo had to settle was undone before those that followed it.
    {.first = 44, .theme = Theme::kEffects},
    // A child whose undo had stopped half way, and which a person then kept, gave its old result to a retry.
    {.first = 65, .several_owners = true, .theme = Theme::kEffects},
    // A child that had been cleared was undone before the calls that had followed its first result.
    {.first = 145, .several_owners = true, .theme = Theme::kEffects},
    // A child that failed after its parent's clear undid itself before the parent's later effects.
    {.first = 61, .several_owners = true, .theme = Theme::kEffects},
    // A cancel dropped a person's word that they had undone an effect.
    {.first = 338, .several_owners = true, .theme = Theme::kEffects},
    // The success of an undo was lost when a later request put other effects before it.
    {.first = 1418, .theme = Theme::kEffects},
    // A child that was stopped before it heard of a retry gave the success of its undo as its own.
    {.first = 1746, .several_owners = true, .theme = Theme::kEffects},
});

bool regression_seeds_pass() {
  const auto passes = [](const Campaign& campaign) { return print_failures(campaign, wage(campaign)); };
  return std::ranges::all_of(kRegressionSeeds, [&](std::uint64_t seed) { return passes({.first = seed}); }) &&
         std::ranges::all_of(kRegressionsOfWaits, passes) &&
         std::ranges::all_of(kRegressionsOfEffects, passes);
}

std::string trace_of(std::uint64_t first, std::uint64_t seeds, bool several_owners = false,
                     Theme theme = Theme::kSteps) {
  char* bytes = nullptr;
  std::size_t size = 0;
  std::FILE* file = ::open_memstream(&bytes, &size);
  PERDURE_CHECK(file != nullptr);
  wage({.first = first,
        .seeds = seeds,
        .most_failures = seeds,
        .trace = file,
        .several_owners = several_owners,
        .theme = theme});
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
  const auto repeats = [](Theme theme) {
    return std::ranges::all_of(std::array{false, true}, [&](bool owners) {
      const std::string first = trace_of(1, 1, owners, theme);
      return first + trace_of(2, 1, owners, theme) == trace_of(1, 2, owners, theme);
    });
  };
  if (tracing_changes_nothing && !one_by_one.empty() && one_by_one == trace_of(1, kSeeds) &&
      std::ranges::all_of(std::array{Theme::kSteps, Theme::kWaits, Theme::kEffects, Theme::kConversations},
                          repeats))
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
      {Sabotage::kTrustsErrors, Guarantee::kOnce},
      {Sabotage::kTrustsErrors, Guarantee::kKey},
      {Sabotage::kSwallowsReply, Guarantee::kEnding},
      {Sabotage::kSharesHolds, Guarantee::kKey},
      {Sabotage::kGrantsAllSlots, Guarantee::kLimit},
      {Sabotage::kHidesExpiry, Guarantee::kStop},
  });
  bool passed = regression_seeds_pass();
  passed &= a_stale_claim_leaves_a_run_on_offer();
  passed &= seeds_repeat_themselves();
  for (const auto& [sabotage, guarantee] : kExpected) passed &= is_caught(sabotage, guarantee, jobs);
  return passed;
}

}  // namespace perdure
