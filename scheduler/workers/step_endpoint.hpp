#pragma once

#include <map>
#include <memory>

#include "scheduler/http/server.hpp"
#include "scheduler/runtime/runtime.hpp"
#include "scheduler/runtime/worker_endpoint.hpp"
#include "scheduler/workers/unmasking.hpp"

namespace perdure {

// Serves the step protocol and the gateway to the processes of tasks, on a loopback port that it opens for
// the first of them. A token is good for one process, and the admin API takes none of them.
class StepEndpoint final : public WorkerEndpoint, private RequestHandler {
 public:
  StepEndpoint(AsioLoop& loop, Runtime& runtime);

  void admit(LiveRun& live, Task& task, Hosting& hosting) override;
  void dismiss(const Hosting& hosting) override;
  void deliver(const ExternalReply& reply) override;

 private:
  struct Guest {
    LiveRun* live = nullptr;
    Task* task = nullptr;
  };
  struct Waiter {
    std::shared_ptr<Responder> responder;
    std::string guest;  // Its key in `guests_`.
    bool is_gateway = false;
    Unmasking unmasking;
  };

  std::optional<ApiResponse> screen(const ApiRequest& head) override;
  void handle(ApiRequest request, std::shared_ptr<Responder> responder) override;
  void pass_to_engine(const Guest& guest, ExternalRequest request);
  void on_client_left(std::uint64_t request);

  Runtime& runtime_;
  std::string url_;
  ByName<Guest> guests_;  // By the hash of their tokens.
  std::map<std::uint64_t, Waiter> waiters_;
  std::uint64_t last_request_ = 0;
  std::unique_ptr<HttpServer> server_;
};

}  // namespace perdure
