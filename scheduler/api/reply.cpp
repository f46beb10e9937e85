#include "scheduler/api/reply.hpp"

#include <map>

#include "scheduler/runtime/runtime.hpp"

namespace perdure {

ApiResponse json_response(const Json& body, int status) { return {status, to_json(body)}; }

ApiResponse refusal(const Error& error) {
  static const std::map<std::string_view, int> kStatuses{
      {errors::kUsage, 400},     {errors::kInvalidDag, 400},      {errors::kNotFound, 404},
      {errors::kConflict, 409},  {errors::kNoMatchingTask, 409},  {errors::kPayloadTooLarge, 413},
      {errors::kStoreBusy, 503}, {errors::kUnauthenticated, 401}, {errors::kForbidden, 403},
      {errors::kQueueFull, 429}, {errors::kPurged, 410}};
  const auto status = kStatuses.find(error.type);
  ApiResponse response = error_response(status == kStatuses.end() ? 500 : status->second, error);
  if (error.type == errors::kUnauthenticated) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (error.type == errors::kQueueFull || error.type == errors::kStoreBusy)
    response.headers.emplace_back("Retry-After", "5");
  return response;
}

void Reply::send(const Json& body, int status) const {
  runtime_->when_durable([responder = responder_, response = json_response(body, status)]() mutable {
    responder->send(std::move(response));
  });
}

void Reply::refuse(const Error& error) const {
  runtime_->when_durable([responder = responder_, error] { responder->send(refusal(error)); });
}

void Reply::send_read(Result<std::string> text, int status) const {
  responder_->send(text ? ApiResponse{status, *std::move(text)} : refusal(text.error()));
}

}  // namespace perdure
