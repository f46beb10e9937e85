#pragma once

// What models have cost, by day, DAG and model. Each answer is added in the commit that records it, to a row
// that no run owns, so a report reads no journal and a purge changes nothing. A process has rows of its own,
// and so writes without reading.

#include <map>
#include <string>
#include <vector>

#include "scheduler/runtime/runtime.hpp"

namespace perdure {

struct UsageKey {
  std::string day;  // In UTC.
  std::string dag;
  std::string model;  // The provider's name for it.
  auto operator<=>(const UsageKey&) const = default;
};
using UsageTable = std::map<UsageKey, Usage>;

class UsageBook final : public RunObserver {
 public:
  explicit UsageBook(Runtime& runtime) : runtime_(runtime) {}

  std::function<void()> on_decided(const Run& run, std::span<const Record> records,
                                   std::uint64_t sequence) override;

  // Of this process, for all days together.
  const UsageTable& totals() const { return totals_; }

 private:
  struct Row {
    std::string name;
    Usage usage;
    std::optional<std::string> stored;
  };

  void add(const UsageKey& key, const Usage& usage);

  Runtime& runtime_;
  std::map<UsageKey, Row> rows_;  // Of one day.
  UsageTable totals_;
};

// From that day on. It waits for the store.
Result<UsageTable> read_usage(const Store& store, const std::string& first_day);

}  // namespace perdure
