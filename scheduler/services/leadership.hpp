#pragma once

#include "scheduler/services/timetable.hpp"

namespace perdure {

// Makes one daemon of a shared store the one that fires the ticks and applies the retentions, until it stops.
class Leadership {
 public:
  Leadership(Runtime& runtime, Timetable& timetable, std::function<void()> on_leading)
      : runtime_(runtime), timetable_(timetable), on_leading_(std::move(on_leading)) {
    runtime_.coordinator().on({topics::kHeartbeat, topics::kMembers},
                              [this](const std::string&) { contend(); });
    contend();
  }
  Leadership(const Leadership&) = delete;
  Leadership& operator=(const Leadership&) = delete;
  ~Leadership() = default;

 private:
  void contend() {
    if (runtime_.draining()) return keep(nullptr);
    runtime_.coordinator().lock("schedules", [this](LockPtr lock) { keep(std::move(lock)); });
  }

  void keep(LockPtr lock) {
    const bool leads = lock != nullptr && !runtime_.draining();
    const bool led = std::exchange(lock_, leads ? std::move(lock) : nullptr) != nullptr;
    if (led && !leads) timetable_.stop_leading();
    if (leads && !led) timetable_.start_leading(has_followed_, on_leading_);
    has_followed_ |= !leads;
  }

  Runtime& runtime_;
  Timetable& timetable_;
  std::function<void()> on_leading_;
  bool has_followed_ = false;
  LockPtr lock_;
};

}  // namespace perdure
