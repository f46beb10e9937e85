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

  void admit(LiveRun& live, Task& task, WorkerAccess& access) override;
  void dismiss(const WorkerAccess& access) override;
  void pass_on(std::uint64_t request, std::string_view events) override;
  void deliver(const ExternalReply& reply) override;
  std::optional<ApiResponse> screen(const ApiRequest& head) override;
  void handle(ApiRequest request, std::shared_ptr<Responder> responder) override;

 private:
  struct WorkerSession {
    LiveRun* live = nullptr;
    Task* task = nullptr;
  };
  struct Waiter {
    std::shared_ptr<Responder> responder;
    std::string session;  // Its key in `sessions_`.
    bool is_gateway = false;
    Unmasking unmasking;
    std::shared_ptr<EventStream> stream;  // In place of the responder, once events have been passed on.
    std::size_t events_passed = 0;
  };
  struct MaskedRequest {
    ExternalRequest request;
    Unmasking unmasking;
  };

  // It runs beside the loop if the request is large.
  static Result<MaskedRequest, ApiResponse> read_request(const ApiRequest& request, const Dag& dag,
                                                         const Operators& operators,
                                                         const Environment& environment);
  void take_request(Waiter waiter, Result<MaskedRequest, ApiResponse> read);
  void pass_to_engine(const WorkerSession& session, ExternalRequest request);
  void on_client_left(std::uint64_t request);

  Runtime& runtime_;
  std::string url_;
  ByName<WorkerSession> sessions_;  // By the hash of their tokens.
  std::map<std::uint64_t, Waiter> waiters_;
  std::uint64_t last_request_ = 0;
  std::unique_ptr<HttpServer> server_;
};

}  // namespace perdure
