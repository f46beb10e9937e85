#include "journal/run_index.hpp"

#include <algorithm>
#include <iterator>

namespace perdure {

std::vector<Shelf> shelves_of(const std::string& dag, RunState state, bool has_interrupts) {
  std::vector<Shelf> shelves{{std::nullopt, state, false}, {dag, state, false}};
  if (has_interrupts) {
    shelves.push_back({std::nullopt, state, true});
    shelves.push_back({dag, state, true});
  }
  return shelves;
}

Result<std::vector<RunPlace>> page_of(
    const RunFilter& filter, const std::function<Result<std::vector<RunPlace>>(const Shelf&)>& newest_on) {
  std::vector<RunPlace> page;
  for (std::size_t number = 0; number < kRunStates; ++number) {
    const auto state = static_cast<RunState>(number);
    if (!filter.states.empty() && std::ranges::count(filter.states, state) == 0) continue;
    PERDURE_ASSIGN(auto places, newest_on({filter.dag, state, filter.with_interrupts}));
    std::ranges::move(places, std::back_inserter(page));
  }
  std::ranges::sort(page, std::greater());
  if (page.size() > filter.limit) page.resize(filter.limit);
  return page;
}

}  // namespace perdure
