#include "scheduler/services/maintenance/store_watch.hpp"

namespace perdure {

StoreWatch::StoreWatch(Runtime& runtime, MaintenanceLane& lane, Purger& purger, Purger::Done report)
    : runtime_(runtime), lane_(lane), purger_(purger), report_(std::move(report)), timer_(runtime.loop()) {
  if (runtime.store().membership() == nullptr) {
    check_folder_soon();
  } else {
    finish_purges_soon();
  }
}

void StoreWatch::check_folder_soon() {
  timer_.start(std::chrono::seconds(1), [this] {
    if (runtime_.draining()) return;
    lane_.submit([this, &store = runtime_.store()](RunReader&) {
      return [this, in_place = store.check_in_place()] {
        if (in_place) {
          check_folder_soon();
        } else {
          runtime_.fail(in_place.error());
        }
      };
    });
  });
}

void StoreWatch::finish_purges_soon() {
  timer_.start(std::chrono::minutes(1), [this] {
    if (runtime_.draining()) return;
    purger_.start({}, [this](const Result<PurgeReport>& report) {
      report_(report);
      finish_purges_soon();
    });
  });
}

}  // namespace perdure
