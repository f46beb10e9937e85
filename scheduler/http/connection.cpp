#include "scheduler/http/connection.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "scheduler/http/responder.hpp"
#include "scheduler/http/response_writer.hpp"

namespace perdure {
namespace {

ApiResponse too_many_clients(std::string why) {
  ApiResponse busy = error_response(503, {errors::kLimitExceeded, std::move(why)});
  busy.headers.emplace_back("Retry-After", "1");
  return busy;
}

}  // namespace

HttpConnection::HttpConnection(Server& server, WaitingRoom& room, Descriptor socket, const TlsContext& tls,
                               Peer peer)
    : server_(server),
      room_(room),
      channel_(open_socket_channel(server.loop, std::move(socket), tls, *this)),
      peer_(std::move(peer)),
      timer_(server.loop) {}

HttpConnection::~HttpConnection() { channel_->close(); }

void HttpConnection::start() {
  enter(Phase::kHead);
  channel_->read();
}

void HttpConnection::close() {
  if (is_closed()) return;
  const auto self = shared_from_this();
  enter(Phase::kClosed);
  channel_->close();
  report_closed();
  server_.forget(*this);
}

std::optional<HttpConnection::EvictionRank> HttpConnection::eviction_rank() const {
  if (phase_ == Phase::kHandling || is_streaming()) return std::nullopt;
  return EvictionRank(phase_ == Phase::kResponding, waiting_since_);
}

void HttpConnection::enter(Phase phase) {
  phase_ = phase;
  waiting_since_ = std::chrono::steady_clock::now();
  take_seat(is_streaming());
  const HttpLimits& limits = server_.limits;
  switch (phase) {
    case Phase::kIdle: set_deadline(limits.idle_time); break;
    case Phase::kHead: set_deadline(limits.head_time); break;
    case Phase::kBody:
    case Phase::kResponding: set_deadline(limits.stall_time); break;
    case Phase::kStreaming: set_deadline(limits.heartbeat_time); break;
    case Phase::kLingering: set_deadline(limits.linger_time); break;
    case Phase::kHandling:
    case Phase::kClosed: timer_.cancel();
  }
}

void HttpConnection::take_seat(bool seated) {
  if (std::exchange(is_seated_, seated) == seated) return;
  room_.taken = seated ? room_.taken + 1 : room_.taken - 1;
}

void HttpConnection::on_input(SocketChannel::Input state, std::string_view bytes) {
  input_ += bytes;
  // A client that has only stopped sending still gets the answers to what it sent.
  input_ended_ = state == SocketChannel::Input::kEnded;
  if (state == SocketChannel::Input::kPlainHttp)
    refuse(error_response(400, {errors::kUsage, "this port serves TLS; use https://"}));
  advance_later();  // The handler runs only in jobs of the loop, which first checks the store's lease.
}

void HttpConnection::on_sent(std::size_t bytes) {
  if (phase_ == Phase::kResponding && channel_->unsent() > 0) credit_progress(bytes);
  continue_output();
}

void HttpConnection::advance() {
  continue_output();
  if (is_streaming() || phase_ == Phase::kLingering) {
    input_.clear();
    if (input_ended_) close();
  }
  if (phase_ <= Phase::kBody) parse();
  if (phase_ == Phase::kHandling && on_closed_ && input_ended_) close();
  if (!is_closed() && !input_ended_ && input_.size() <= server_.limits.head_bytes) channel_->read();
}

void HttpConnection::advance_later() {
  if (std::exchange(advance_posted_, true)) return;
  server_.loop.post([weak = weak_from_this()] {
    const auto self = weak.lock();
    if (!self) return;
    self->advance_posted_ = false;
    self->advance();
  });
}

void HttpConnection::parse() {
  std::string_view input = input_;
  if (!reader_) {
    input.remove_prefix(std::min(input.size(), input.find_first_not_of("\r\n")));
    if (!input.empty()) reader_ = make_request_reader(server_.limits);
    if (reader_ && phase_ == Phase::kIdle) enter(Phase::kHead);
  }
  if (reader_ && phase_ == Phase::kHead && head_ == Head::kReading) read_head(input);
  if (phase_ == Phase::kHead && head_ == Head::kPrepared) admit_head();
  if (phase_ == Phase::kBody) read_body(input);
  input_.erase(0, input_.size() - input.size());
  if (head_ == Head::kPreparing) return;

  if (phase_ == Phase::kHandling) {
    ApiRequest request = std::move(std::exchange(reader_, nullptr)->request());
    server_.handler.handle(std::move(request), make_http_responder(server_.loop, weak_from_this()));
  } else if (input_ended_ && reader_) {
    refuse(error_response(400, {errors::kUsage, "the connection ended in the middle of the request"}));
  } else if (input_ended_ && phase_ <= Phase::kBody) {
    close();
  }
}

void HttpConnection::read_head(std::string_view& input) {
  const RequestReader::Progress complete = reader_->read_head(input);
  framing_ = reader_->framing();
  if (!complete) refuse(complete.error());
  if (!complete || !*complete) return;
  head_ = Head::kPreparing;
  server_.handler.prepare(reader_->request(), [weak = weak_from_this()] {
    const auto self = weak.lock();
    if (!self) return;
    self->head_ = Head::kPrepared;
    if (std::exchange(self->awaits_handler_, false)) self->advance_later();
  });
  awaits_handler_ = head_ == Head::kPreparing;
}

void HttpConnection::admit_head() {
  head_ = Head::kReading;
  if (peer_.is_one_too_many) framing_.keep_alive = false;
  if (auto refusal = screen()) {
    if (reader_->has_body_to_read()) framing_.keep_alive = false;
    respond(*std::move(refusal));
  } else if (reader_->has_body_to_read()) {
    if (framing_.expects_continue) write_continue(*channel_);
    enter(Phase::kBody);
  } else {
    enter(Phase::kHandling);
  }
}

void HttpConnection::read_body(std::string_view& input) {
  const std::size_t size_before = reader_->request().body.size();
  const RequestReader::Progress complete = reader_->read_body(input);
  const std::size_t most = server_.handler.most_body_bytes(reader_->request());
  if (!complete) {
    refuse(complete.error());
  } else if (reader_->request().body.size() > most) {
    refuse(
        error_response(413, {errors::kPayloadTooLarge,
                             fmt::format("the body is larger than the limit of {} bytes; send less", most)}));
  } else if (*complete) {
    enter(Phase::kHandling);
  } else {
    credit_progress(reader_->request().body.size() - size_before);
  }
}

std::optional<ApiResponse> HttpConnection::screen() {
  const std::vector<std::string>& path = reader_->request().path;
  if (peer_.is_one_too_many && (path.size() != 1 || path[0] != "healthz"))
    return too_many_clients("all the connections that the server allows are in use; try again shortly");
  reader_->request().local_user = peer_.local_user;
  reader_->request().descent = peer_.descent;
  return server_.handler.screen(reader_->request());
}

void HttpConnection::refuse(ApiResponse response) {
  framing_.keep_alive = false;
  respond(std::move(response));
}

void HttpConnection::respond(ApiResponse response) {
  if (is_closed()) return;
  reader_.reset();
  on_closed_ = nullptr;
  write_response(*channel_, std::move(response), framing_);
  enter(Phase::kResponding);
}

void HttpConnection::close_with_input(std::function<void()> on_closed) {
  on_closed_ = std::move(on_closed);
  take_seat(true);
  if (input_ended_) advance_later();
}

void HttpConnection::continue_output() {
  if (channel_->unsent() > 0) return;
  if (is_streaming()) write_stream_events(*channel_, std::exchange(events_, {}), framing_);
  if (phase_ == Phase::kResponding) finish_response();
}

void HttpConnection::finish_response() {
  if (std::exchange(framing_, {}).keep_alive) {
    enter(Phase::kIdle);
  } else {
    channel_->end_writing();
    enter(Phase::kLingering);
  }
  if (!input_.empty() || input_ended_) advance_later();
}

void HttpConnection::begin_stream(std::function<void()> on_closed) {
  if (!can_wait()) {
    refuse(too_many_clients(fmt::format(
        "{} clients are waiting or following events, the most that the server allows; try again shortly",
        room_.taken)));
    if (on_closed) server_.loop.post(std::move(on_closed));
    return;
  }
  on_closed_ = std::move(on_closed);
  framing_.keep_alive = false;
  write_stream_head(*channel_, framing_);
  enter(Phase::kStreaming);
  if (framing_.head_only || server_.stopping) end_stream();
  advance_later();
}

void HttpConnection::send_event(std::string_view type, std::string_view json) {
  if (!is_streaming()) return;
  const std::size_t in_output = channel_->unsent();
  const bool is_alone = events_.empty() && in_output <= server_.limits.head_bytes;
  append_stream_event(events_, type, json);
  // A client that keeps up can take one event of any size.
  if (!is_alone && in_output + events_.size() > server_.limits.stream_queue_bytes) {
    close();
  } else if (in_output == 0) {
    advance_later();
  }
}

void HttpConnection::end_stream() {
  if (!is_streaming()) return;
  write_stream_events(*channel_, std::exchange(events_, {}), framing_);
  write_stream_end(*channel_, framing_);
  enter(Phase::kResponding);
  report_closed();
  advance_later();
}

void HttpConnection::report_closed() {
  if (on_closed_) server_.loop.post(std::exchange(on_closed_, nullptr));
}

void HttpConnection::set_deadline(Duration wait) {
  deadline_ = std::chrono::steady_clock::now() + wait;
  timer_.start(wait, [this] { look_again(); });
}

// Each byte buys the time that it takes at the slowest pace, but no more than `stall_time` can be saved up.
void HttpConnection::credit_progress(std::size_t bytes) {
  if (bytes == 0) return;
  const Duration earned(
      static_cast<Duration::rep>(bytes * 1'000'000 / server_.limits.slowest_bytes_per_second));
  const auto left = std::chrono::duration_cast<Duration>(deadline_ - std::chrono::steady_clock::now());
  // While it is still overdue the timer runs on, or a trickle would put off look_again()'s verdict for ever.
  if (left + earned <= Duration::zero()) {
    deadline_ += earned;
  } else {
    set_deadline(std::min(left + earned, server_.limits.stall_time));
  }
}

// The client is not to blame if it was the loop that was late. So a deadline counts only after a moment in
// which the loop was free to read and write.
void HttpConnection::look_again() {
  constexpr std::chrono::milliseconds kMoment(10);
  const auto busy_from = std::chrono::steady_clock::now() + 3 * kMoment;
  timer_.start(kMoment, [this, busy_from] {
    std::chrono::steady_clock::now() > busy_from ? look_again() : time_out();
  });
}

void HttpConnection::time_out() {
  if (is_streaming()) {
    if (channel_->unsent() == 0) events_ += ":\n\n";
    enter(Phase::kStreaming);
    continue_output();
  } else if (phase_ == Phase::kHead && !channel_->is_shaking_hands()) {
    refuse(error_response(
        408,
        {errors::kTimeout, fmt::format("the request's headers were not complete within {}; send it again",
                                       format_duration(server_.limits.head_time))}));
  } else if (phase_ == Phase::kBody) {
    refuse(error_response(
        408, {errors::kTimeout,
              fmt::format("the request's body stopped, or came at under {} bytes a second; send it again",
                          server_.limits.slowest_bytes_per_second)}));
  } else {
    close();
  }
}

}  // namespace perdure
