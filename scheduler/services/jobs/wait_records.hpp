#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "engine/state/run.hpp"

namespace perdure {

template <class Body>
const Body* state_record(const Record& record) {
  return std::get_if<Body>(std::get_if<StateRecord>(&record.body));
}

template <class Body>
bool has_record(std::span<const Record> records) {
  return std::ranges::any_of(records,
                             [](const Record& record) { return state_record<Body>(record) != nullptr; });
}

// The waits that these records, the run's latest, have begun, told to end, or ended. If they release the run
// from a restore's hold, all that are open too, since their jobs may have passed them over.
inline std::vector<const EventWait*> waits_moved_by(const Run& run, std::span<const Record> records) {
  std::vector<const EventWait*> moved;
  if (run.event_waits.empty()) return moved;
  auto begun = run.event_waits.end();
  for (const Record& record : records) {
    if (state_record<WaitBegan>(record) != nullptr) moved.push_back(&*--begun);
    if (const auto* ended = state_record<WaitEnded>(record)) moved.push_back(&run.event_wait(ended->wait));
    if (const auto* changed = state_record<WaitChanged>(record);
        changed != nullptr && changed->phase == WaitPhase::kEnding)
      moved.push_back(&run.event_wait(changed->wait));
    if (state_record<RunReleased>(record) == nullptr) continue;
    for (const EventWait& wait : run.event_waits) {
      if (!wait.end) moved.push_back(&wait);
    }
  }
  std::ranges::sort(moved, {}, &EventWait::number);
  moved.erase(std::unique(moved.begin(), moved.end()), moved.end());
  return moved;
}

}  // namespace perdure
