#pragma once

#include <memory>

#include "operators/http/client.hpp"
#include "operators/models/model_queues.hpp"
#include "operators/operation.hpp"
#include "operators/side_work.hpp"

namespace perdure {

// Asks the models of all tasks. It outlives its operations.
class ModelClient {
 public:
  ModelClient(EventLoop& loop, SideWork& threads, HttpClient& http, const Environment& environment)
      : loop_(loop), threads_(threads), http_(http), environment_(environment), queues_(loop) {}

  // Null if the call has concluded already.
  std::unique_ptr<Operation> ask(ModelCall call, Operation::ConcludeModel conclude);

 private:
  EventLoop& loop_;
  SideWork& threads_;
  HttpClient& http_;
  const Environment& environment_;
  ModelQueues queues_;
};

}  // namespace perdure
