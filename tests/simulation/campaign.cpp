#include "tests/simulation/campaign.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <filesystem>
#include <mutex>
#include <thread>

#include "engine/base/check.hpp"
#include "tests/simulation/simulation.hpp"

namespace perdure {
namespace {

// Written before each seed, since a signal handler can format nothing.
thread_local std::array<char, 512> last_words{};

void say_last_words(int signal) {
  for (const std::string_view text :
       {std::string_view(last_words.data()),
        std::string_view(signal == SIGXCPU ? "(it went round in circles)\n" : "")}) {
    if (::write(STDERR_FILENO, text.data(), text.size()) < 0) break;
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

// Signals its thread when that has used far more processor time than a seed needs.
class SeedWatchdog {
 public:
  SeedWatchdog() {
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = SIGXCPU;
    event._sigev_un._tid = ::gettid();
    PERDURE_CHECK(::timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer_) == 0);
  }
  SeedWatchdog(const SeedWatchdog&) = delete;
  SeedWatchdog& operator=(const SeedWatchdog&) = delete;
  ~SeedWatchdog() { ::timer_delete(timer_); }

  void rewind() const {
    const itimerspec limit{.it_value = {.tv_sec = 20}};
    ::timer_settime(timer_, 0, &limit, nullptr);
  }

 private:
  timer_t timer_{};
};

void play_seed(const Campaign& campaign, std::uint64_t seed, const std::string& folder,
               Chronicle& chronicle) {
  const bool owners = campaign.several_owners;
  switch (campaign.theme) {
    case Theme::kSteps:
      return (owners ? simulate_owners : simulate)(seed, campaign.sabotage, folder, chronicle);
    case Theme::kWaits: return simulate_waits(seed, owners, campaign.sabotage, folder, chronicle);
    case Theme::kEffects: return simulate_effects(seed, owners, campaign.sabotage, folder, chronicle);
    case Theme::kConversations:
      return simulate_conversations(seed, owners, campaign.sabotage, folder, chronicle);
  }
}

class CampaignWorkers {
 public:
  explicit CampaignWorkers(const Campaign& campaign) : campaign_(campaign) {}

  void work() {
    std::string folder = std::filesystem::temp_directory_path() / "perdure-simulation-XXXXXX";
    PERDURE_CHECK(::mkdtemp(folder.data()) != nullptr);
    const SeedWatchdog watchdog;
    Tallies tallies;
    while (const std::optional<std::uint64_t> seed = take_seed()) {
      *fmt::format_to_n(last_words.data(), last_words.size() - 1, "seed {}: abort\n  {}\n", *seed,
                        command_to_reproduce(*seed, campaign_))
           .out = '\0';
      watchdog.rewind();
      Chronicle chronicle(tallies, campaign_.trace);
      play_seed(campaign_, *seed, folder, chronicle);
      const std::optional<Violation>& violation = chronicle.violation();
      if (!violation || violation->guarantee != campaign_.sought.value_or(violation->guarantee)) continue;
      const std::scoped_lock lock(mutex_);
      report.failures.emplace(*seed, *violation);
    }
    std::filesystem::remove_all(folder);
    const std::scoped_lock lock(mutex_);
    for (const auto& [situation, count] : tallies) report.tallies[situation] += count;
  }

  CampaignReport report;

 private:
  std::optional<std::uint64_t> take_seed() {
    const std::scoped_lock lock(mutex_);
    if (report.seeds == campaign_.seeds || report.failures.size() >= campaign_.most_failures)
      return std::nullopt;
    while (campaign_.only_external && !is_external_seed(next_seed_)) ++next_seed_;
    ++report.seeds;
    return next_seed_++;
  }

  const Campaign& campaign_;
  std::uint64_t next_seed_ = campaign_.first;
  std::mutex mutex_;
};

}  // namespace

CampaignReport wage(const Campaign& campaign) {
  for (const int signal : {SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGXCPU})
    std::signal(signal, say_last_words);
  CampaignWorkers workers(campaign);
  std::vector<std::jthread> threads;
  for (unsigned job = 0; job < campaign.jobs; ++job) threads.emplace_back([&workers] { workers.work(); });
  threads.clear();
  return std::move(workers.report);
}

std::string command_to_reproduce(std::uint64_t seed, const Campaign& campaign) {
  const Sabotage sabotage = campaign.sabotage;
  return fmt::format("{} --seed {} --trace{}{}{}", program_invocation_name, seed,
                     campaign.theme == Theme::kSteps ? "" : fmt::format(" --{}", name_of(campaign.theme)),
                     campaign.several_owners ? " --owners" : "",
                     sabotage == Sabotage::kNone ? "" : fmt::format(" --sabotage {}", name_of(sabotage)));
}

}  // namespace perdure
