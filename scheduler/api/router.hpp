#pragma once

#include "scheduler/api/service.hpp"

namespace perdure {

// Finds out who calls, and whether they may, and then the request's handler.
class Router final : public RequestHandler {
 public:
  explicit Router(Service& service) : service_(service) {}

  std::optional<ApiResponse> screen(const ApiRequest& head) override;
  void handle(ApiRequest request, std::shared_ptr<Responder> responder) override;

 private:
  Service& service_;
};

}  // namespace perdure
