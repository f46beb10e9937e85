#include "journal/run_index.hpp"

#include <algorithm>
#include <iterator>

namespace perdure {

std::vector<Shelf> shelves_of(const std::string& dag, const Shelving& run) {
  std::vector<Shelf> shelves{{std::nullopt, run.state, false, run.purged},
                             {dag, run.state, false, run.purged}};
  if (run.has_interrupts) {
    shelves.push_back({std::nullopt, run.state, true});
    shelves.push_back({dag, run.state, true});
  }
  return shelves;
}

Result<std::vector<RunSortKey>> page_of(
    const RunFilter& filter, const std::function<Result<std::vector<RunSortKey>>(const Shelf&)>& newest_on) {
  std::vector<RunSortKey> page;
  for (std::size_t number = 0; number < kRunStates; ++number) {
    const auto state = static_cast<RunState>(number);
    if (!filter.states.empty() && std::ranges::count(filter.states, state) == 0) continue;
    PERDURE_ASSIGN(auto sort_keys, newest_on({filter.dag, state, filter.with_interrupts}));
    std::ranges::move(sort_keys, std::back_inserter(page));
    if (!has_ended(state) || filter.with_interrupts || filter.without_purged) continue;
    PERDURE_ASSIGN(auto purged, newest_on({filter.dag, state, false, true}));
    std::ranges::move(purged, std::back_inserter(page));
  }
  std::ranges::sort(page, std::greater());
  if (page.size() > filter.limit) page.resize(filter.limit);
  return page;
}

}  // namespace perdure
