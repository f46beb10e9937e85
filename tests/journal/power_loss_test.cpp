// Real RocksDB on a disk that loses power, fills up and fails. PERDURE_DISK_SEEDS sets how many seeds each
// test takes. A seed fixes the commits and faults, but not how RocksDB's threads interleave with them.

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "journal/erasure.hpp"
#include "journal/rocksdb/backup.hpp"
#include "journal/rocksdb/rocksdb_store.hpp"
#include "tests/journal/failing_disk.hpp"
#include "tests/journal/run_author.hpp"
#include "tests/journal/store_workload.hpp"
#include "tests/support/values.hpp"

namespace perdure {
namespace {

constexpr std::size_t kStoreActivities = names_of(StoreActivity{}).size();
const std::vector kMixedDiskFaults = {DiskFault::kPowerCut, DiskFault::kPowerCut, DiskFault::kKill,
                                      DiskFault::kFullDisk, DiskFault::kFailedSync};

// One store, through one fault after another.
class StoreOrdeal {
 public:
  StoreOrdeal(std::uint64_t seed, bool bulky) : chance_(seed), disk_(path_, seed), workload_(seed, bulky) {}

  FailingDisk& disk() { return disk_; }
  std::size_t below(std::size_t bound) { return chance_() % bound; }
  // Whether the last fault struck the first life after the one before it.
  bool struck_twice_running() const { return twice_running_; }

  // Opens, uses and closes the store until the fault has struck. Returns where it did.
  Result<std::string> suffer(FailingDisk::Plan plan) {
    constexpr int kMostLives = 1000;
    plan_ = plan;
    disk_.plan(plan);
    for (int life = 0; life < kMostLives; ++life) {
      PERDURE_TRY(live());
      if (disk_.is_watched()) return Error{errors::kStore, "RocksDB tried to resume, so closing can hang"};
      if (const auto place = disk_.struck()) {
        twice_running_ = std::exchange(has_suffered_, true) && life == 0;
        disk_.restart();
        return *place;
      }
    }
    return Error{errors::kStore, "the fault never struck"};
  }

  // From opening to closing.
  Result<void> live() {
    PERDURE_TRY(check_reclaimed_files());
    disk_.begin(StoreActivity::kOpening);
    const auto store = open_rocksdb_store(path_, disk_.env());
    if (is_dead()) return {};
    if (!store) return excuse(store.error());
    PERDURE_TRY(workload_.check(**store));
    disk_.begin(StoreActivity::kCommitting);
    for (std::size_t steps = below(8); steps > 0; --steps) {
      // A new operation of the store gets a function below and a place here. These two bring on a flush.
      const std::size_t choice = below(plan_.during == StoreActivity::kFlushing ? 8 : 60);
      const auto step = choice == 0   ? &StoreOrdeal::reclaim
                        : choice == 1 ? &StoreOrdeal::back_up
                                      : &StoreOrdeal::commit;
      const Result<void> done = (this->*step)(**store);
      if (is_dead()) break;
      if (done) continue;
      PERDURE_TRY(excuse(done.error()));
      break;
    }
    disk_.begin(StoreActivity::kClosing);
    return {};
  }

 private:
  Result<void> commit(Store& store) {
    const auto outcomes = store.commit(workload_.next_commit());
    if (is_dead()) return {};
    if (outcomes) return workload_.acknowledge(*outcomes);
    if (!store.commit(std::vector<Write>{SetMetadata{"late", {}, "1"}})) return outcomes.error();
    return Error{errors::kStore, "a commit succeeded after one had failed"};
  }

  Result<void> reclaim(Store& store) {
    // Purges are rare, and with none pending there would be nothing to do.
    PERDURE_TRY(store.commit(std::vector<Write>{SetMetadata{std::string(kUnreclaimedKey), {}, "true"}}));
    if (is_dead()) return {};
    const std::set<std::string> before = files_with_commits();
    PERDURE_TRY(store.reclaim());
    if (is_dead()) return {};
    std::ranges::set_difference(before, files_with_commits(), std::inserter(reclaimed_, reclaimed_.end()));
    return {};
  }

  Result<void> back_up(Store& store) {
    const ScratchStorePath backup;
    const ScratchStorePath restored;
    PERDURE_TRY(store.back_up(backup.path(), Timestamp()));
    PERDURE_TRY(unpack_backup(backup.path(), restored.path()));
    PERDURE_ASSIGN(const auto copy, open_rocksdb_store(restored.path()));
    return workload_.check(*copy);
  }

  std::set<std::string> files_with_commits() const {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(path_)) {
      const std::filesystem::path& file = entry.path();
      if (file.extension() == ".sst" || file.extension() == ".log") names.insert(file.filename());
    }
    return names;
  }

  // They may hold what was purged.
  Result<void> check_reclaimed_files() const {
    for (const std::string& name : reclaimed_) {
      if (std::filesystem::exists(path_ + "/" + name))
        return Error{errors::kStore, name + " is back after it was reclaimed"};
    }
    return {};
  }

  bool is_dead() const {
    return (plan_.fault == DiskFault::kPowerCut || plan_.fault == DiskFault::kKill) && disk_.struck();
  }

  // An error must come from the disk, and must say what to do about it.
  Result<void> excuse(const Error& error) const {
    const char* cause = plan_.fault == DiskFault::kFullDisk ? "No space left" : "Input/output error";
    if (disk_.struck() && contains(error.message, cause) && contains(error.message, "free space")) return {};
    return error;
  }

  ScratchStorePath scratch_;
  std::string path_ = scratch_.path();
  std::mt19937_64 chance_;
  FailingDisk disk_;
  StoreWorkload workload_;
  FailingDisk::Plan plan_;
  std::set<std::string> reclaimed_;
  bool has_suffered_ = false;
  bool twice_running_ = false;
};

class PowerLoss : public testing::Test {
 protected:
  struct Trial {
    std::vector<DiskFault> faults;  // To choose from.
    std::size_t rounds = 3;         // In each, one strikes during every activity.
    bool bulky = false;
    std::string skipped_syncs;
  };

  static std::uint64_t seeds(std::uint64_t usual, std::uint64_t divisor = 1) {
    const char* given = std::getenv("PERDURE_DISK_SEEDS");
    return given != nullptr ? std::max<std::uint64_t>(usual, std::stoull(given) / divisor) : usual;
  }

  // The first broken promise, or "".
  std::string endure(const Trial& trial, std::uint64_t seed_count) {
    for (std::uint64_t seed = 1; seed <= seed_count; ++seed) {
      history_.clear();
      const Result<void> result = endure_seed(trial, seed);
      if (!result) return fmt::format("seed {}: {}\nafter:{}", seed, result.error().message, history_);
    }
    return "";
  }

  Result<void> strike(StoreOrdeal& ordeal, FailingDisk::Plan plan) {
    history_ += fmt::format("\n  {} while {}", name_of(plan.fault), name_of(plan.during));
    PERDURE_ASSIGN(const std::string place, ordeal.suffer(plan));
    history_ += ", at the " + place;
    const bool again = plan.during == StoreActivity::kOpening && ordeal.struck_twice_running();
    ++tally_[fmt::format("{} while {}", name_of(plan.fault), again ? "recovering" : name_of(plan.during))];
    places.insert(place);
    return {};
  }

  void TearDown() override {
    if (std::getenv("PERDURE_DISK_SEEDS") == nullptr) return;
    for (const auto& [fault, count] : tally_) fmt::print("{:8} {}\n", count, fault);
  }

  std::set<std::string> places;

 private:
  Result<void> endure_seed(const Trial& trial, std::uint64_t seed) {
    StoreOrdeal ordeal(seed, trial.bulky);
    ordeal.disk().skipped_syncs = trial.skipped_syncs;
    const auto some_plan = [&](StoreActivity during) {
      const DiskFault fault = trial.faults[ordeal.below(trial.faults.size())];
      // A plan that spares more operations than there are lasts into the next life.
      const std::size_t reach = during == StoreActivity::kOpening ? 36U : 14U;
      const bool spares_any = fault == DiskFault::kPowerCut || fault == DiskFault::kKill;
      return FailingDisk::Plan{fault, during, ordeal.below(spares_any ? reach : reach / 3)};
    };
    for (std::size_t step = 0; step < trial.rounds * kStoreActivities; ++step) {
      const auto during = static_cast<StoreActivity>(step % kStoreActivities);
      PERDURE_TRY(strike(ordeal, some_plan(during)));
      while (ordeal.below(2) == 0) PERDURE_TRY(strike(ordeal, some_plan(StoreActivity::kOpening)));
    }
    return ordeal.live();
  }

  std::string history_;
  std::map<std::string, std::size_t> tally_;
};

TEST_F(PowerLoss, NoAcknowledgedCommitIsLostAndNoneIsKeptInPart) {
  EXPECT_EQ(endure({.faults = {DiskFault::kPowerCut}}, seeds(13)), "");
  for (const char* place :
       {"sync of a log", "sync of a table", "sync of the MANIFEST", "sync of the folder"}) {
    EXPECT_TRUE(places.contains(place)) << place;
  }
}

TEST_F(PowerLoss, WhileLogsAreChangedAndFlushedBetweenCommits) {
  EXPECT_EQ(endure({.faults = kMixedDiskFaults, .rounds = 1, .bulky = true}, seeds(1, 10)), "");
}

// These three leave bytes that the next process sees and the disk does not hold.
TEST_F(PowerLoss, AfterAKillAFullDiskOrAFailedSync) {
  EXPECT_EQ(endure({.faults = kMixedDiskFaults}, seeds(8)), "");
}

TEST_F(PowerLoss, AFullDiskStopsCommitsUntilThereIsRoom) {
  EXPECT_EQ(endure({.faults = {DiskFault::kFullDisk}}, seeds(3, 4)), "");
}

TEST_F(PowerLoss, AtEveryStepOfCreatingTheStore) {
  for (std::size_t spared = 0; spared < 40; ++spared) {
    for (std::uint64_t seed = 1; seed <= seeds(1, 40); ++seed) {
      StoreOrdeal ordeal(spared * 1000 + seed, false);
      Result<void> result = strike(ordeal, {DiskFault::kPowerCut, StoreActivity::kOpening, spared});
      if (result) result = ordeal.live();
      ASSERT_TRUE(result) << "after " << spared << " operations, seed " << seed << ": "
                          << result.error().message;
    }
  }
}

TEST_F(PowerLoss, IsNoticedIfASyncIsSkipped) {
  for (const char* skipped : {".log", ".sst", "MANIFEST", "folder"}) {
    EXPECT_NE(endure({.faults = {DiskFault::kPowerCut}, .skipped_syncs = skipped}, 8), "") << skipped;
  }
}

}  // namespace
}  // namespace perdure
