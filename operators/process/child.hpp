#pragma once

#include <functional>
#include <optional>

#include "operators/process/child_streams.hpp"
#include "operators/process/descent.hpp"
#include "operators/process/watchdog.hpp"
#include "operators/scoped_timer.hpp"

namespace perdure {

// The life of one command and of all that it starts. When the command exits, the others are killed.
class Child {
 public:
  struct Ending {
    bool stopped = false;       // stop() reached it while it ran.
    std::optional<int> status;  // As from waitpid; absent if it could not be had.
  };
  struct Listener {
    ChildStreams::Reader on_output;
    ChildStreams::Reader on_errors;
    // Called last, from a job of its own, when all the processes are gone.
    std::function<void(Ending)> on_end;
  };

  Child(AsioLoop& loop, Watchdog& watchdog, Listener listener);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  // Kills whatever still runs.
  ~Child();

  // On failure nothing has run. Takes the command's input.
  Result<void, Errno> start(Command& command);
  // SIGTERM now and SIGKILL a second later, unless the command has exited.
  void stop();
  ChildStreams& streams() { return streams_; }

 private:
  bool reap_leader();
  void look();
  void wait_for(Descriptor process);
  void finish();

  AsioLoop& loop_;
  Watchdog& watchdog_;
  std::function<void(Ending)> on_end_;
  ChildStreams streams_;
  ScopedTimer timer_;
  Descriptor awaited_;
  std::optional<ConfinedSession> confined_;
  pid_t leader_ = 0;  // 0 before the start and after the end.
  bool reaped_ = false;
  bool in_grace_ = false;
  Ending ending_;
};

}  // namespace perdure
