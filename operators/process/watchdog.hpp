#pragma once

#include <sys/types.h>

#include <array>
#include <set>
#include <string_view>

#include "operators/process/spawn.hpp"

namespace perdure {

// Makes sure that no child outlives this process, however it ends. A small shell, started on first use in a
// session of its own, reads a socket that only this process holds, and kills the sessions it was told of when
// the socket closes. One that was itself killed is replaced when a child next starts or ends.
//
// A child's id is known only once it runs, so its pipes are announced first, and the watchdog finds it by
// them if the id never comes. A child escapes only if this process dies in that moment and the child also
// replaces all three of its standard streams before the watchdog looks, or by starting a session of its own.
class Watchdog {
 public:
  Watchdog() = default;
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  // Has the same effect as the death of this process, and waits for it.
  ~Watchdog();

  // Before a child starts with these pipes as its standard streams. On failure it must not be started.
  Result<void, Errno> announce(const std::array<int, 3>& pipes);
  // If it could not be started.
  void withdraw();
  // Once it has started.
  void guard(pid_t session);
  // Once all its processes are gone.
  void release(pid_t session);

 private:
  Result<void, Errno> tell(std::string_view line);
  bool send_all(std::string_view text);
  Result<void, Errno> restart();

  pid_t shell_ = 0;
  Descriptor socket_;
  std::set<pid_t> sessions_;
};

}  // namespace perdure
