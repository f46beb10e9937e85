#include "scheduler/http/response_writer.hpp"

#include <algorithm>
#include <array>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/http/chunk_encode.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/fields.hpp>
#include <boost/beast/http/message.hpp>
#include <ctime>

namespace perdure {
namespace {

namespace http = boost::beast::http;

// The body is not given to Beast, so that it is never copied.
using ResponseHead = http::response<http::empty_body>;

std::string within_one_line(std::string_view text) {
  std::string line(text);
  std::ranges::replace_if(line, [](char c) { return c == '\r' || c == '\n' || c == '\0'; }, ' ');
  return line;
}

ResponseHead response_head(int status) {
  ResponseHead head;
  head.result(static_cast<unsigned>(status));
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 64> date{};
  std::strftime(date.data(), date.size(), "%a, %d %b %Y %H:%M:%S GMT", gmtime_r(&now, &parts));
  head.set(http::field::date, date.data());
  head.set("X-Content-Type-Options", "nosniff");
  head.set(http::field::cache_control, "no-store");
  return head;
}

std::string text_of_head(const ResponseHead& head) {
  return boost::beast::buffers_to_string(http::fields::writer(head, head.version(), head.result_int()).get());
}

}  // namespace

void write_continue(SocketChannel& channel) {
  channel.write(text_of_head(ResponseHead(http::status::continue_, 11)), {});
}

void write_response(SocketChannel& channel, ApiResponse response, const RequestFraming& framing) {
  ResponseHead head = response_head(response.status);
  const bool has_body = response.status != 204 && response.status != 304;
  if (has_body) {
    head.set(http::field::content_type, within_one_line(response.content_type));
    head.content_length(response.body.size());
  }
  for (const auto& [name, value] : response.headers)
    head.insert(within_one_line(name), within_one_line(value));
  if (!framing.keep_alive || !framing.http_1_1)
    head.set(http::field::connection, framing.keep_alive ? "keep-alive" : "close");
  if (!has_body || framing.head_only) response.body.clear();
  channel.write(text_of_head(head), std::move(response.body));
}

void write_stream_head(SocketChannel& channel, const RequestFraming& framing) {
  ResponseHead head = response_head(200);
  head.chunked(framing.http_1_1);
  head.set(http::field::content_type, "text/event-stream");
  head.set("X-Accel-Buffering", "no");  // Or nginx holds events back until its buffer is full.
  head.keep_alive(false);
  channel.write(text_of_head(head), {});
}

void append_stream_event(std::string& events, std::string_view type, std::string_view json) {
  if (!type.empty()) events.append("event: ").append(within_one_line(type)).append("\n");
  events.append("data: ").append(within_one_line(json)).append("\n\n");
}

void write_stream_events(SocketChannel& channel, std::string events, const RequestFraming& framing) {
  if (framing.head_only || events.empty()) return;
  std::string size_line;
  if (framing.http_1_1) {
    size_line = boost::beast::buffers_to_string(http::chunk_header(events.size()));
    events += boost::beast::buffers_to_string(http::chunk_crlf());
  }
  channel.write(std::move(size_line), std::move(events));
}

void write_stream_end(SocketChannel& channel, const RequestFraming& framing) {
  if (framing.http_1_1 && !framing.head_only)
    channel.write(boost::beast::buffers_to_string(http::make_chunk_last()), {});
}

}  // namespace perdure
