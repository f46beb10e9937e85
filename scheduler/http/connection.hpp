#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "operators/asio_loop.hpp"
#include "operators/process/descent.hpp"
#include "operators/scoped_timer.hpp"
#include "scheduler/http/channel.hpp"
#include "scheduler/http/request_reader.hpp"

namespace perdure {

// Serves one client's requests, one at a time. Each turn of the loop does a bounded amount of work for it,
// and the handler is never called from inside a call that the handler made.
class HttpConnection : public std::enable_shared_from_this<HttpConnection> {
 public:
  // What the connections of one server share. It outlives them.
  struct Host {
    AsioLoop& loop;
    RequestHandler& handler;
    HttpLimits limits;
    std::function<void(HttpConnection&)> forget;  // Called as a connection closes.
    bool stopping = false;
  };

  struct Peer {
    std::optional<std::string> local_user;
    Descent descent;
    bool is_one_too_many = false;  // If so, its request is refused.
  };

  // Of the connections that may be closed to make room, the least goes first.
  using EvictionRank = std::pair<bool, std::chrono::steady_clock::time_point>;

  HttpConnection(Host& host, SocketChannel channel, Peer peer);
  HttpConnection(const HttpConnection&) = delete;
  HttpConnection& operator=(const HttpConnection&) = delete;
  ~HttpConnection();

  void start();
  void close();
  // Nothing while the handler has its request, or a stream.
  std::optional<EvictionRank> eviction_rank() const;

  // These answer the request that the handler was given, and do nothing once the connection is closed.
  void respond(const ApiResponse& response);
  void close_with_input(std::function<void()> on_closed);
  void begin_stream(std::function<void()> on_closed);
  void send_event(std::string_view type, std::string_view json);
  void end_stream();
  bool is_streaming() const { return phase_ == Phase::kStreaming; }
  bool is_closed() const { return phase_ == Phase::kClosed; }

 private:
  enum class Phase : std::uint8_t {
    kIdle,
    kHead,
    kBody,
    kHandling,
    kResponding,
    kStreaming,
    kLingering,  // Closing with unread input would reset the connection, and lose the response on its way.
    kClosed,
  };

  void enter(Phase phase);
  void advance();
  void advance_later();
  void update_watch();

  bool wants_input() const;
  void receive();
  void parse();
  void read_head(std::string_view& input);
  void read_body(std::string_view& input);
  std::optional<ApiResponse> screen();
  void refuse(const ApiResponse& response);

  void send_output();
  void finish_response();
  void report_closed();

  void set_deadline(Duration wait);
  void credit_progress(std::size_t bytes);
  void reach_deadline();

  Host& host_;
  SocketChannel channel_;
  Peer peer_;
  Phase phase_ = Phase::kHead;
  std::chrono::steady_clock::time_point waiting_since_;
  unsigned watched_ = 0;
  bool advance_posted_ = false;

  ScopedTimer timer_;
  Timestamp deadline_;
  bool overdue_ = false;

  std::string input_;
  bool input_ended_ = false;
  std::unique_ptr<RequestReader> reader_;  // From a request's first byte until it is handled or refused.
  RequestFraming framing_;

  std::string output_;
  std::size_t output_sent_ = 0;
  std::string events_;               // They become one chunk when the output before them has gone.
  std::function<void()> on_closed_;  // Of a stream, or of a request that waits.
};

}  // namespace perdure
