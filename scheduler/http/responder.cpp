#include "scheduler/http/responder.hpp"

#include "scheduler/http/connection.hpp"

namespace perdure {
namespace {

class ConnectionEventStream final : public EventStream {
 public:
  explicit ConnectionEventStream(std::weak_ptr<HttpConnection> connection)
      : connection_(std::move(connection)) {}

  void send(std::string_view type, std::string_view json) override {
    if (const auto connection = connection_.lock()) connection->send_event(type, json);
  }

  void close() override {
    if (const auto connection = connection_.lock()) connection->end_stream();
  }

  bool is_open() const override {
    const auto connection = connection_.lock();
    return connection && connection->is_streaming();
  }

 private:
  std::weak_ptr<HttpConnection> connection_;
};

class ConnectionResponder final : public Responder {
 public:
  ConnectionResponder(EventLoop& loop, std::weak_ptr<HttpConnection> connection)
      : loop_(loop), connection_(std::move(connection)) {}
  ConnectionResponder(const ConnectionResponder&) = delete;
  ConnectionResponder& operator=(const ConnectionResponder&) = delete;

  ~ConnectionResponder() override {
    if (const auto connection = take_connection()) connection->close();
  }

  void send(ApiResponse response) override {
    if (const auto connection = take_connection()) connection->respond(std::move(response));
  }

  bool can_wait() const override {
    const auto connection = connection_.lock();
    return !connection || connection->can_wait();
  }

  void end_if_client_leaves(const std::function<void()>& on_left) override {
    const auto connection = connection_.lock();
    if (connection && !connection->is_closed()) {
      connection->close_with_input(on_left);
    } else {
      loop_.post(on_left);
    }
  }

  std::shared_ptr<EventStream> open_stream(std::function<void()> on_closed) override {
    const auto connection = take_connection();
    if (connection) {
      connection->begin_stream(std::move(on_closed));
    } else if (on_closed) {
      loop_.post(std::move(on_closed));
    }
    return std::make_shared<ConnectionEventStream>(connection);
  }

 private:
  std::shared_ptr<HttpConnection> take_connection() {
    auto connection = std::exchange(connection_, {}).lock();
    return connection && !connection->is_closed() ? connection : nullptr;
  }

  EventLoop& loop_;
  std::weak_ptr<HttpConnection> connection_;
};

}  // namespace

std::shared_ptr<Responder> make_http_responder(EventLoop& loop, std::weak_ptr<HttpConnection> connection) {
  return std::make_shared<ConnectionResponder>(loop, std::move(connection));
}

}  // namespace perdure
