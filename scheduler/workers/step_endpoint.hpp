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
class StepEndpoint final : public WorkerEndpoint, public RequestHandler {
 public:
  StepEndpoint(AsioLoop& loop, Runtime& runtime);
  // Opens no port. Its owner passes the requests to handle().
  explicit StepEndpoint(Runtime& runtime);

  void admit(LiveRun& live, Task& task, Hosting& hosting) override;
  void dismiss(const Hosting& hosting) override;
  void deliver(const ExternalReply& reply) override;
  std::optional<ApiResponse> screen(const ApiRequest& head) override;
  void handle(ApiRequest request, std::shared_ptr<Responder> responder) override;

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
