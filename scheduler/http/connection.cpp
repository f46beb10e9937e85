#include "scheduler/http/connection.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "scheduler/http/responder.hpp"
#include "scheduler/http/response_text.hpp"

namespace perdure {
namespace {

constexpr std::size_t kHttpBytesPerTurn = std::size_t{256} * 1024;

// Unlike clear(), gives the memory back.
void release_http_buffer(std::string& buffer) { std::string().swap(buffer); }

}  // namespace

HttpConnection::HttpConnection(Host& host, SocketChannel channel, Peer peer)
    : host_(host), channel_(std::move(channel)), peer_(std::move(peer)), timer_(host.loop) {}

HttpConnection::~HttpConnection() {
  if (watched_ != 0) host_.loop.unwatch(channel_.descriptor());
}

void HttpConnection::start() {
  enter(Phase::kHead);
  update_watch();
}

void HttpConnection::close() {
  if (is_closed()) return;
  const auto self = shared_from_this();
  enter(Phase::kClosed);
  update_watch();
  channel_.close();
  report_closed();
  host_.forget(*this);
}

std::optional<HttpConnection::EvictionRank> HttpConnection::eviction_rank() const {
  if (phase_ == Phase::kHandling || is_streaming()) return std::nullopt;
  return EvictionRank(phase_ == Phase::kResponding, waiting_since_);
}

void HttpConnection::enter(Phase phase) {
  phase_ = phase;
  waiting_since_ = std::chrono::steady_clock::now();
  const HttpLimits& limits = host_.limits;
  switch (phase) {
    case Phase::kIdle: set_deadline(limits.idle_time); break;
    case Phase::kHead: set_deadline(limits.head_time); break;
    case Phase::kBody:
    case Phase::kResponding: set_deadline(limits.stall_time); break;
    case Phase::kStreaming: set_deadline(limits.heartbeat_time); break;
    case Phase::kLingering: set_deadline(limits.linger_time); break;
    case Phase::kHandling:
    case Phase::kClosed: overdue_ = false; timer_.cancel();
  }
}

void HttpConnection::advance() {
  const auto self = shared_from_this();
  send_output();
  if (wants_input()) receive();
  if (is_streaming() || phase_ == Phase::kLingering) {
    input_.clear();
    if (input_ended_) close();
  }
  if (phase_ <= Phase::kBody) parse();
  if (phase_ == Phase::kHandling && on_closed_ && input_ended_) close();
  update_watch();
}

void HttpConnection::advance_later() {
  if (std::exchange(advance_posted_, true)) return;
  host_.loop.post([weak = weak_from_this()] {
    const auto self = weak.lock();
    if (!self) return;
    self->advance_posted_ = false;
    self->advance();
  });
}

void HttpConnection::update_watch() {
  using enum AsioLoop::Readiness;
  unsigned wanted = 0;
  if (wants_input()) wanted |= static_cast<unsigned>(channel_.read_waits_to_write() ? kWritable : kReadable);
  if (!is_closed() && !output_.empty()) wanted |= static_cast<unsigned>(kWritable);
  if (std::exchange(watched_, wanted) == wanted) return;
  if (wanted == 0) {
    host_.loop.unwatch(channel_.descriptor());
  } else {
    host_.loop.watch(channel_.descriptor(), static_cast<AsioLoop::Readiness>(wanted),
                     [this](AsioLoop::Readiness) { advance(); });
  }
}

bool HttpConnection::wants_input() const {
  return !is_closed() && !input_ended_ && input_.size() <= host_.limits.head_bytes;
}

void HttpConnection::receive() {
  using enum SocketChannel::Input;
  const SocketChannel::Input state = channel_.read(input_);
  // A client that has only stopped sending still gets the answers to what it sent.
  input_ended_ = state == kEnded;
  if (state == kBroken) close();
  if (state == kPlainHttp)
    refuse(error_response(400, {errors::kUsage, "this port serves TLS; use https://"}));
}

void HttpConnection::parse() {
  std::string_view input = input_;
  if (!reader_) {
    input.remove_prefix(std::min(input.size(), input.find_first_not_of("\r\n")));
    if (!input.empty()) reader_ = make_request_reader(host_.limits);
    if (reader_ && phase_ == Phase::kIdle) enter(Phase::kHead);
  }
  if (reader_ && phase_ == Phase::kHead) read_head(input);
  if (phase_ == Phase::kBody) read_body(input);
  input_.erase(0, input_.size() - input.size());

  if (phase_ == Phase::kHandling) {
    ApiRequest request = std::move(std::exchange(reader_, nullptr)->request());
    host_.handler.handle(std::move(request), make_http_responder(host_.loop, weak_from_this()));
  } else if (input_ended_ && reader_) {
    refuse(error_response(400, {errors::kUsage, "the connection ended in the middle of the request"}));
  } else if (input_ended_ && phase_ <= Phase::kBody && !advance_posted_) {
    close();
  }
}

void HttpConnection::read_head(std::string_view& input) {
  const RequestReader::Progress complete = reader_->read_head(input);
  framing_ = reader_->framing();
  if (!complete) refuse(complete.error());
  if (!complete || !*complete) return;
  if (const auto refusal = screen()) {
    if (reader_->has_body_to_read() || peer_.is_one_too_many) framing_.keep_alive = false;
    respond(*refusal);
  } else if (reader_->has_body_to_read()) {
    if (framing_.expects_continue) output_ += "HTTP/1.1 100 Continue\r\n\r\n";
    enter(Phase::kBody);
  } else {
    enter(Phase::kHandling);
  }
}

void HttpConnection::read_body(std::string_view& input) {
  const std::size_t size_before = reader_->request().body.size();
  const RequestReader::Progress complete = reader_->read_body(input);
  if (!complete) {
    refuse(complete.error());
  } else if (*complete) {
    enter(Phase::kHandling);
  } else {
    credit_progress(reader_->request().body.size() - size_before);
  }
}

std::optional<ApiResponse> HttpConnection::screen() {
  if (peer_.is_one_too_many) {
    ApiResponse busy = error_response(
        503, {errors::kLimitExceeded,
              fmt::format("all {} connections that the server allows are in use; try again shortly",
                          host_.limits.tcp_connections)});
    busy.headers.emplace_back("Retry-After", "1");
    return busy;
  }
  reader_->request().local_user = peer_.local_user;
  reader_->request().descent = peer_.descent;
  return host_.handler.screen(reader_->request());
}

void HttpConnection::refuse(const ApiResponse& response) {
  framing_.keep_alive = false;
  respond(response);
}

void HttpConnection::respond(const ApiResponse& response) {
  if (is_closed()) return;
  reader_.reset();
  on_closed_ = nullptr;
  append_http_response(output_, response, framing_);
  enter(Phase::kResponding);
  send_output();
  update_watch();
}

void HttpConnection::close_with_input(std::function<void()> on_closed) {
  on_closed_ = std::move(on_closed);
  if (input_ended_) advance_later();
}

void HttpConnection::send_output() {
  if (is_closed()) return;
  for (std::size_t this_turn = 0; this_turn < kHttpBytesPerTurn;) {
    if (output_.empty() && !events_.empty())
      append_stream_chunk(output_, std::exchange(events_, {}), framing_);
    if (output_.empty()) break;
    const auto sent = channel_.write(std::string_view(output_).substr(output_sent_, kHttpBytesPerTurn));
    if (!sent) close();
    if (sent.value_or(0) == 0) return;
    this_turn += *sent;
    output_sent_ += *sent;
    if (output_sent_ == output_.size()) {
      release_http_buffer(output_);
      output_sent_ = 0;
    } else if (phase_ == Phase::kResponding) {
      credit_progress(*sent);
    }
  }
  if (!output_.empty()) return;
  if (!events_.empty()) advance_later();
  if (phase_ == Phase::kResponding) finish_response();
}

void HttpConnection::finish_response() {
  if (std::exchange(framing_, {}).keep_alive) {
    enter(Phase::kIdle);
  } else {
    channel_.end_writing();
    enter(Phase::kLingering);
  }
  if (!input_.empty() || input_ended_) advance_later();
}

void HttpConnection::begin_stream(std::function<void()> on_closed) {
  on_closed_ = std::move(on_closed);
  framing_.keep_alive = false;
  append_event_stream_head(output_, framing_);
  enter(Phase::kStreaming);
  if (framing_.head_only || host_.stopping) end_stream();
  advance_later();
}

void HttpConnection::send_event(std::string_view type, std::string_view json) {
  if (!is_streaming()) return;
  const std::size_t in_output = output_.size() - output_sent_;
  const bool is_alone = events_.empty() && in_output <= host_.limits.head_bytes;
  append_stream_event(events_, type, json);
  // A client that keeps up can take one event of any size.
  if (!is_alone && in_output + events_.size() > host_.limits.stream_queue_bytes) {
    close();
  } else if (output_.empty()) {
    advance_later();
  }
}

void HttpConnection::end_stream() {
  if (!is_streaming()) return;
  if (!events_.empty()) append_stream_chunk(output_, std::exchange(events_, {}), framing_);
  append_stream_chunk(output_, {}, framing_);
  enter(Phase::kResponding);
  report_closed();
  advance_later();
}

void HttpConnection::report_closed() {
  if (on_closed_) host_.loop.post(std::exchange(on_closed_, nullptr));
}

void HttpConnection::set_deadline(Duration wait) {
  overdue_ = false;
  deadline_ = host_.loop.now() + wait;
  timer_.start(wait, [this] { reach_deadline(); });
}

// Each byte buys the time that it takes at the slowest pace, but no more than `stall_time` can be saved up.
void HttpConnection::credit_progress(std::size_t bytes) {
  if (bytes == 0) return;
  const Duration earned(
      static_cast<Duration::rep>(bytes * 1'000'000 / host_.limits.slowest_bytes_per_second));
  set_deadline(std::min(deadline_ + earned - host_.loop.now(), host_.limits.stall_time));
}

void HttpConnection::reach_deadline() {
  const auto self = shared_from_this();
  // The client is not to blame if it was the loop that was late.
  overdue_ = true;
  advance();
  if (!overdue_) return;
  if (is_streaming()) {
    if (output_.empty()) events_ += ":\n\n";
    enter(Phase::kStreaming);
    advance();
  } else if (phase_ == Phase::kHead && !channel_.is_shaking_hands()) {
    refuse(error_response(
        408,
        {errors::kTimeout, fmt::format("the request's headers were not complete within {}; send it again",
                                       format_duration(host_.limits.head_time))}));
  } else if (phase_ == Phase::kBody) {
    refuse(error_response(
        408, {errors::kTimeout,
              fmt::format("the request's body stopped, or came at under {} bytes a second; send it again",
                          host_.limits.slowest_bytes_per_second)}));
  } else {
    close();
  }
}

}  // namespace perdure
