#include "scheduler/services/maintenance/maintenance_lane.hpp"

namespace perdure {

void MaintenanceLane::submit(SideReader::Read work) {
  ++unfinished_;
  read_when_durable(runtime_, thread, [this, work = std::move(work)](RunReader& reader) {
    return [this, next = work(reader)] {
      next();
      // After any reply that `next` has left to be sent.
      runtime_.when_durable([this] {
        if (--unfinished_ == 0 && when_finished_) std::exchange(when_finished_, nullptr)();
      });
    };
  });
}

}  // namespace perdure
