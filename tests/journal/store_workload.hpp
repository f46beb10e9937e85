#pragma once

#include <memory>
#include <random>

#include "journal/store.hpp"

namespace perdure {

// Seeded commits of every kind of write, and what a store must hold after them. A store in memory is given
// each acknowledged commit, and is the measure.
class StoreWorkload {
 public:
  // `bulky` adds writes of megabytes, so that RocksDB changes logs and flushes between commits.
  StoreWorkload(std::uint64_t seed, bool bulky);

  // Its fate counts as unknown until `acknowledge` or `check`.
  const std::vector<Write>& next_commit();
  Result<void> acknowledge(const std::vector<WriteOutcome>& outcomes);

  // The store must hold every acknowledged commit, and all or nothing of one whose fate was unknown. What it
  // is seen to hold counts as acknowledged from then on.
  Result<void> check(const Store& store);

 private:
  std::size_t below(std::size_t bound) { return chance_() % bound; }
  std::string some_text();
  std::string some_run();
  Append some_append(bool with_summary);

  // A new kind of write gets a function here and a place in the table in `next_commit`.
  Write append();
  Write purge();
  Write set_metadata_value();
  Write post_message();
  Write take_messages();

  std::mt19937_64 chance_;
  bool bulky_;
  std::unique_ptr<Store> expected_;
  std::vector<Write> unsettled_;
};

// All that can be read of a store that the workload wrote, a line for each fact. Broken chains, and lists or
// counts that disagree with the runs, are errors.
Result<std::vector<std::string>> facts_of_store(const Store& store);

}  // namespace perdure
