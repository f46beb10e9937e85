#pragma once

#include <string>

#include "engine/workers/external_messages.hpp"
#include "scheduler/runtime/live_run.hpp"

namespace perdure {

// Where the processes of tasks bring their requests.
class WorkerEndpoint {
 public:
  virtual ~WorkerEndpoint() = default;
  // Gives a process that is about to start its URL and token. The run stays loaded until it is dismissed.
  virtual void admit(LiveRun& live, Task& task, WorkerAccess& access) = 0;
  // The process has ended, and its token is no longer taken.
  virtual void dismiss(const WorkerAccess& access) = 0;
  // The first events of a streamed answer, for the gateway's client that made this request.
  virtual void pass_on(std::uint64_t request, std::string_view events) = 0;
  // All that the reply depends on is on disk.
  virtual void deliver(const ExternalReply& reply) = 0;
};

}  // namespace perdure
