#pragma once

// How the embedded stores index runs. Every filter is a union of whole shelves, so a listing reads nothing
// that it then has to pass over.

#include <compare>
#include <functional>

#include "journal/store.hpp"

namespace perdure {

inline constexpr std::size_t kRunStates = names_of(RunState{}).size();

// The runs in one state, ordered by their places.
struct Shelf {
  std::optional<std::string> dag;  // Of all DAGs if absent.
  RunState state = RunState::kQueued;
  bool with_interrupts = false;  // Only those that have open interrupts.
  auto operator<=>(const Shelf&) const = default;
};

// Creation time and id.
using RunPlace = std::pair<Timestamp, std::string>;

// The shelves that hold such a run.
std::vector<Shelf> shelves_of(const std::string& dag, RunState state, bool has_interrupts);

// The page that the filter asks for, newest first. `newest_on` returns the newest places on one shelf
// that lie within the filter's `since`, `after` and `limit`.
Result<std::vector<RunPlace>> page_of(
    const RunFilter& filter, const std::function<Result<std::vector<RunPlace>>(const Shelf&)>& newest_on);

// The task under which a channel's records are kept together.
constexpr TaskNumber indexed_task(Channel channel, TaskNumber task) {
  return channel == Channel::kState ? kWholeRun : task;
}

}  // namespace perdure
