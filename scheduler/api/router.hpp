#pragma once

#include "scheduler/api/service.hpp"

namespace perdure {

// Finds out who calls, and whether they may, and then the request's handler.
class Router final : public RequestHandler {
 public:
  // On the socket, a process below that rank is confined: it may only read and trigger.
  explicit Router(Service& service, ProcessRank owner_rank = kTopRank);

  void prepare(const ApiRequest& head, const std::function<void()>& ready) override;
  std::optional<ApiResponse> screen(const ApiRequest& head) override;
  std::size_t most_body_bytes(const ApiRequest& head) override;
  void handle(ApiRequest request, std::shared_ptr<Responder> responder) override;
  // Before the server shuts down.
  void stop_waiting_for_others();

 private:
  Result<void> serve(const ApiRequest& request, const Caller& caller, const Reply& reply);

  Service& service_;
  ProcessRank owner_rank_;
};

}  // namespace perdure
