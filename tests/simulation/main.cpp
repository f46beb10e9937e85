#include <fmt/format.h>

#include <charconv>
#include <thread>

#include "tests/simulation/self_test.hpp"
#include "tests/simulation/simulation.hpp"

namespace perdure {
namespace {

constexpr std::string_view kSimulatorUsage = R"(Usage: perdure_simulator [OPTION...]

Runs the engine on generated DAGs, operator actions and faults, and checks its guarantees from outside.

  --seed N          The first seed (1)
  --seeds N         How many to run (1)
  --jobs N          On how many threads (one for each core)
  --owners          Simulate several daemons on one shared store
  --waits           Simulate signals, sleeps, child runs and concurrency keys; also with --owners
  --effects         Simulate checks and undo; also with --owners
  --conversations   Simulate sessions, messages, compaction and budgets; also with --owners
  --external        Run only the seeds in which processes report their own steps
  --trace           Print all that happens
  --tallies         Print how often each situation arose
  --coverage        Fail if an important situation never did
  --self-test       Also run the regression seeds, and test determinism and the checker
  --failures N      Stop after this many failing seeds (10)
  --only GUARANTEE  Pass over violations of any other: {}
  --sabotage NAME   Break a promise on purpose: {}
)";

struct SimulatorOptions {
  Campaign campaign{.jobs = std::max(1U, std::thread::hardware_concurrency()), .most_failures = 10};
  bool tallies = false;
  bool coverage = false;
  bool self_test = false;
};

template <class Number>
bool read_count(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() && number > 0;
}

bool read_option(std::string_view name, std::string_view value, Campaign& campaign) {
  if (name == "--seed") return read_count(value, campaign.first);
  if (name == "--seeds") return read_count(value, campaign.seeds);
  if (name == "--jobs") return read_count(value, campaign.jobs);
  if (name == "--failures") return read_count(value, campaign.most_failures);
  if (name == "--only") return (campaign.sought = from_name<Guarantee>(value)).has_value();
  campaign.sabotage = from_name<Sabotage>(value).value_or(Sabotage::kNone);
  return name == "--sabotage" && campaign.sabotage != Sabotage::kNone;
}

std::optional<SimulatorOptions> read_options(const std::vector<std::string_view>& words) {
  SimulatorOptions options;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (word == "--trace") {
      options.campaign.trace = stdout;
    } else if (word == "--owners") {
      options.campaign.several_owners = true;
    } else if (const auto theme = from_name<Theme>(word.starts_with("--") ? word.substr(2) : "")) {
      options.campaign.theme = *theme;
    } else if (word == "--external") {
      options.campaign.only_external = true;
    } else if (word == "--tallies") {
      options.tallies = true;
    } else if (word == "--coverage") {
      options.coverage = true;
    } else if (word == "--self-test") {
      options.self_test = true;
    } else if (++i == words.size() || !read_option(word, words[i], options.campaign)) {
      return std::nullopt;
    }
  }
  if (options.campaign.trace != nullptr) options.campaign.jobs = 1;
  return options;
}

std::vector<std::string> situations_missed_by(const Campaign& campaign, const Tallies& tallies) {
  switch (campaign.theme) {
    case Theme::kWaits: return situations_missing_among_waits(tallies, campaign.several_owners);
    case Theme::kEffects: return situations_missing_among_effects(tallies, campaign.several_owners);
    case Theme::kConversations: return situations_missing_among_conversations(tallies);
    case Theme::kSteps: break;
  }
  return campaign.several_owners ? situations_missing_among_owners(tallies)
                                 : situations_missing_from(tallies);
}

bool run_simulator(const SimulatorOptions& options) {
  const auto began = std::chrono::steady_clock::now();
  const CampaignReport report = wage(options.campaign);
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;
  if (options.tallies) {
    for (const auto& [situation, count] : report.tallies) fmt::print("{:>10}  {}\n", count, situation);
  }
  bool passed = print_failures(options.campaign, report);
  fmt::print("{} seeds from {}: {} failed; {:.1f} s, and {:.1f} ms of processor time a seed\n", report.seeds,
             options.campaign.first, report.failures.size(), took.count(),
             1000.0 * static_cast<double>(std::clock()) / CLOCKS_PER_SEC / static_cast<double>(report.seeds));
  if (const auto missing = situations_missed_by(options.campaign, report.tallies);
      passed && options.coverage && !missing.empty()) {
    fmt::print("no seed reached: {}\n", fmt::join(missing, "; "));
    passed = false;
  }
  if (options.self_test) passed &= test_the_simulator(options.campaign.jobs);
  return passed;
}

}  // namespace
}  // namespace perdure

int main(int count, char** arguments) {
  using namespace perdure;
  if (const auto options = read_options({arguments + 1, arguments + count}))
    return run_simulator(*options) ? 0 : 1;
  fmt::print(stderr, kSimulatorUsage, fmt::join(names_of(Guarantee()), ", "),
             fmt::join(names_of(Sabotage()), ", "));
  return 2;
}
