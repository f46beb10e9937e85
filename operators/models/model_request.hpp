#pragma once

#include <memory>

#include "operators/http/client.hpp"
#include "operators/models/model_queues.hpp"
#include "operators/operation.hpp"
#include "operators/side_work.hpp"

namespace perdure {

// Asks a provider over HTTP when its turn comes, and asks again after a transient failure, up to the model's
// request_retries.
std::unique_ptr<Operation> start_model_request(EventLoop& loop, SideWork& threads, HttpClient& client,
                                               ModelQueues& queues, const Environment& environment,
                                               ModelCall call, Operation::ConcludeModel conclude);

}  // namespace perdure
