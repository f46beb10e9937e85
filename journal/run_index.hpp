#pragma once

// How the embedded stores index runs. Every filter is a union of whole shelves, so a listing reads nothing
// that it then has to pass over.

#include <compare>
#include <functional>

#include "journal/store.hpp"

namespace perdure {

inline constexpr std::size_t kRunStates = names_of(RunState{}).size();

// One list of the index of runs: those in one state, in the order of their sort keys.
struct Shelf {
  std::optional<std::string> dag;  // Of all DAGs if absent.
  RunState state = RunState::kQueued;
  bool with_interrupts = false;  // Only those that have open interrupts.
  bool purged = false;           // Purged runs are listed apart, so that retention never reads them again.
  auto operator<=>(const Shelf&) const = default;
};

// Creation time and id.
using RunSortKey = std::pair<Timestamp, std::string>;

// All that decides which of its DAG's shelves a run is on.
struct Shelving {
  explicit Shelving(const RunSummary& run)
      : state(run.state), has_interrupts(run.open_interrupts > 0), purged(run.purged) {}
  RunState state;
  bool has_interrupts;
  bool purged;
  bool operator==(const Shelving&) const = default;
};

// The shelves that hold such a run.
std::vector<Shelf> shelves_of(const std::string& dag, const Shelving& run);

// The page that the filter asks for, newest first. `newest_on` returns the newest sort keys on one shelf
// that lie within the filter's `since`, `after` and `limit`.
Result<std::vector<RunSortKey>> page_of(
    const RunFilter& filter, const std::function<Result<std::vector<RunSortKey>>(const Shelf&)>& newest_on);

// The task under which a channel's records are kept together.
constexpr TaskNumber indexed_task(Channel channel, TaskNumber task) {
  return channel == Channel::kState ? kWholeRun : task;
}

}  // namespace perdure
