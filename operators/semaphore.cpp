#include "operators/semaphore.hpp"

#include <algorithm>
#include <utility>

#include "engine/base/check.hpp"

namespace perdure {

void Semaphore::grant_soon() {
  if (waiting_.empty() || std::exchange(is_granting_soon_, true)) return;
  timer_.start({}, [this] {
    is_granting_soon_ = false;
    while (!waiting_.empty() && waiting_.front()->units_ <= free_) {
      Permit& next = *waiting_.front();
      waiting_.pop_front();
      free_ -= next.units_;
      std::exchange(next.granted_, nullptr)();
    }
  });
}

void Permit::acquire(std::size_t units, EventLoop::Job granted) {
  PERDURE_CHECK(units_ == 0 && !is_waiting());
  units_ = std::min(units, semaphore_.units_);
  if (semaphore_.waiting_.empty() && units_ <= semaphore_.free_) {
    semaphore_.free_ -= units_;
    granted();
    return;
  }
  granted_ = std::move(granted);
  place_ = semaphore_.waiting_.insert(semaphore_.waiting_.end(), this);
}

void Permit::release() {
  const std::size_t units = std::exchange(units_, 0);
  if (std::exchange(granted_, nullptr)) {
    semaphore_.waiting_.erase(place_);
  } else {
    semaphore_.free_ += units;
  }
  semaphore_.grant_soon();
}

}  // namespace perdure
