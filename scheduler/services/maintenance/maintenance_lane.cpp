#include "scheduler/services/maintenance/maintenance_lane.hpp"

namespace perdure {

void MaintenanceLane::submit(SideReader::Read work) {
  begin();
  read_when_durable(runtime_, thread, [this, work = std::move(work)](RunReader& reader) {
    return [this, next = work(reader)] {
      next();
      finish();
    };
  });
}

// After any reply that the work has left to be sent.
void MaintenanceLane::finish() {
  runtime_.when_durable([this] {
    if (--unfinished_ == 0 && when_finished_) std::exchange(when_finished_, nullptr)();
  });
}

}  // namespace perdure
