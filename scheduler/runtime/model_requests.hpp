#pragma once

#include <functional>
#include <memory>

#include "engine/state/run.hpp"
#include "operators/operators.hpp"
#include "scheduler/runtime/request_limits.hpp"

namespace perdure {

// Takes a model's request the last of its way to the operators: it reads the files that the request names,
// and has each try pass its budgets and rates.
class ModelRequests {
 public:
  struct Request;
  using Handle = std::shared_ptr<Request>;

  ModelRequests(EventLoop& loop, const Store& store, Commits& commits, SideWork& side,
                Coordinator& coordinator, Operators& operators)
      : loop_(loop),
        store_(store),
        commits_(commits),
        side_(side),
        is_shared_(coordinator.is_shared()),
        operators_(operators),
        limits_(loop, commits, coordinator) {}

  // `done` is as in Operators, and `id` is set when they have the call. Null if they have it at once.
  Handle start(const Run& run, const Task& task, ModelCall call, Operators::CallId& id,
               Operators::LogSink log, std::function<void(ModelReply)> done);
  // For one that the operators do not have yet. It is answered as not sent.
  void withdraw(const Handle& request);

 private:
  void read_files(const Handle& request, const std::set<std::string>& hashes);
  void pass_limits(const Handle& request);
  void send(const Handle& request);
  void settle(Request& request, const ModelReply& so_far, bool was_sent);

  EventLoop& loop_;
  const Store& store_;
  Commits& commits_;
  SideWork& side_;
  bool is_shared_;
  Operators& operators_;
  RequestLimits limits_;
};

}  // namespace perdure
