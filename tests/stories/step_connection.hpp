#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "engine/base/json.hpp"
#include "engine/base/text.hpp"
#include "scheduler/http/message.hpp"

namespace perdure {

// One request of a task's process to the step endpoint, without a socket.
class StepConnection final : public Responder {
 public:
  // It runs inside the engine, so it must send no request itself.
  using OnReply = std::function<void(int status, Json body)>;

  explicit StepConnection(OnReply on_reply) : on_reply_(std::move(on_reply)) {}

  // `path` has no leading slash.
  static std::shared_ptr<StepConnection> post(RequestHandler& endpoint, std::string token,
                                              const std::string& path, std::string body, OnReply on_reply) {
    auto connection = std::make_shared<StepConnection>(std::move(on_reply));
    endpoint.handle({.method = "POST",
                     .path = split(path, '/'),
                     .bearer_token = std::move(token),
                     .body = std::move(body)},
                    connection);
    return connection;
  }

  // The client closes it.
  void hang_up() {
    if (on_hang_up_) std::exchange(on_hang_up_, {})();
  }

  void send(ApiResponse response) override { on_reply_(response.status, *parse_json(response.body)); }
  void end_if_client_leaves(const std::function<void()>& on_left) override { on_hang_up_ = on_left; }
  std::shared_ptr<EventStream> open_stream(std::function<void()> on_closed) override {
    on_hang_up_ = std::move(on_closed);
    return nullptr;
  }

 private:
  OnReply on_reply_;
  std::function<void()> on_hang_up_;
};

}  // namespace perdure
