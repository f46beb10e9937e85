#pragma once

#include <cstddef>
#include <list>

#include "operators/scoped_timer.hpp"

namespace perdure {

class Permit;

// A number of units, such as connections, that calls take in the order in which they ask. It outlives its
// permits.
class Semaphore {
 public:
  Semaphore(EventLoop& loop, std::size_t units) : units_(units), free_(units), timer_(loop) {}

 private:
  friend class Permit;

  void grant_soon();

  const std::size_t units_;
  std::size_t free_;
  std::list<Permit*> waiting_;
  bool is_granting_soon_ = false;
  ScopedTimer timer_;
};

// One call's units, or its place in the queue for them.
class Permit {
 public:
  explicit Permit(Semaphore& semaphore) : semaphore_(semaphore) {}
  Permit(const Permit&) = delete;
  Permit& operator=(const Permit&) = delete;
  ~Permit() { release(); }

  // `granted` runs at once if the units are free and nobody waits. To ask for more than exist is to ask for
  // all.
  void acquire(std::size_t units, EventLoop::Job granted);
  bool is_waiting() const { return static_cast<bool>(granted_); }
  // Gives back the units, or leaves the queue. The next permit is granted from a later job, so that calls
  // which are stopped together do not let each other out.
  void release();

 private:
  friend class Semaphore;

  Semaphore& semaphore_;
  std::size_t units_ = 0;
  EventLoop::Job granted_;  // Set while it waits.
  std::list<Permit*>::iterator place_;
};

}  // namespace perdure
