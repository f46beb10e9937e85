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
class HttpConnection : public std::enable_shared_from_this<HttpConnection>, private SocketChannel::Listener {
 public:
  // What the connections of one server share. It outlives them.
  struct Server {
    AsioLoop& loop;
    RequestHandler& handler;
    HttpLimits limits;
    std::function<void(HttpConnection&)> forget;  // Called as a connection closes.
    bool stopping = false;
  };

  // Long waits and streams may take only some of a listener's connections, so that other requests get in.
  struct WaitingRoom {
    std::size_t seats = 0;
    std::size_t taken = 0;
  };

  struct Peer {
    std::optional<std::string> local_user;
    Descent descent;
    bool is_one_too_many = false;  // If so, its request is refused, unless it is a health check.
  };

  // Of the connections that may be closed to make room, the least goes first.
  using EvictionRank = std::pair<bool, std::chrono::steady_clock::time_point>;

  HttpConnection(Server& server, WaitingRoom& room, Descriptor socket, const TlsContext& tls, Peer peer);
  HttpConnection(const HttpConnection&) = delete;
  HttpConnection& operator=(const HttpConnection&) = delete;
  virtual ~HttpConnection();

  void start();
  void close();
  // Nothing while the handler has its request, or a stream.
  std::optional<EvictionRank> eviction_rank() const;

  // These answer the request that the handler was given, and do nothing once the connection is closed.
  void respond(ApiResponse response);
  bool can_wait() const { return is_seated_ || room_.taken < room_.seats; }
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

  enum class Head : std::uint8_t { kReading, kPreparing, kPrepared };

  void on_input(SocketChannel::Input state, std::string_view bytes) override;
  void on_sent(std::size_t bytes) override;
  void on_broken() override { close(); }

  void enter(Phase phase);
  void take_seat(bool seated);
  void advance();
  void advance_later();

  void parse();
  void read_head(std::string_view& input);
  void admit_head();
  void read_body(std::string_view& input);
  std::optional<ApiResponse> screen();
  void refuse(ApiResponse response);

  void continue_output();
  void finish_response();
  void report_closed();

  void set_deadline(Duration wait);
  void credit_progress(std::size_t bytes);
  void look_again();
  void time_out();

  Server& server_;
  WaitingRoom& room_;
  bool is_seated_ = false;
  std::shared_ptr<SocketChannel> channel_;
  Peer peer_;
  Phase phase_ = Phase::kHead;
  Head head_ = Head::kReading;
  std::chrono::steady_clock::time_point waiting_since_;
  bool awaits_handler_ = false;
  bool advance_posted_ = false;

  ScopedTimer timer_;
  std::chrono::steady_clock::time_point deadline_;

  std::string input_;
  bool input_ended_ = false;
  std::unique_ptr<RequestReader> reader_;  // From a request's first byte until it is handled or refused.
  RequestFraming framing_;

  std::string events_;               // They become one chunk when the output before them has gone.
  std::function<void()> on_closed_;  // Of a stream, or of a request that waits.
};

}  // namespace perdure
