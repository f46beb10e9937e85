#include "scheduler/http/response_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/beast/http/status.hpp>
#include <ctime>

namespace perdure {
namespace {

void append_within_line(std::string& out, std::string_view text) {
  out += text;
  const auto breaks_line = [](char c) { return c == '\r' || c == '\n' || c == '\0'; };
  std::replace_if(out.end() - std::ssize(text), out.end(), breaks_line, ' ');
}

void append_http_header(std::string& out, std::string_view name, std::string_view value) {
  append_within_line(out, name);
  out += ": ";
  append_within_line(out, value);
  out += "\r\n";
}

void append_http_head_start(std::string& out, int status) {
  const std::string_view reason = obsolete_reason(static_cast<boost::beast::http::status>(status));
  out += fmt::format("HTTP/1.1 {} {}\r\n", status, reason);
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 64> date{};
  std::strftime(date.data(), date.size(), "%a, %d %b %Y %H:%M:%S GMT", gmtime_r(&now, &parts));
  append_http_header(out, "Date", date.data());
  out += "X-Content-Type-Options: nosniff\r\nCache-Control: no-store\r\n";
}

}  // namespace

void append_http_response(std::string& out, const ApiResponse& response, const RequestFraming& framing) {
  append_http_head_start(out, response.status);
  const bool has_body = response.status != 204 && response.status != 304;
  if (has_body) {
    append_http_header(out, "Content-Type", response.content_type);
    append_http_header(out, "Content-Length", std::to_string(response.body.size()));
  }
  for (const auto& [name, value] : response.headers) append_http_header(out, name, value);
  if (!framing.keep_alive || !framing.http_1_1) {
    append_http_header(out, "Connection", framing.keep_alive ? "keep-alive" : "close");
  }
  out += "\r\n";
  if (has_body && !framing.head_only) out += response.body;
}

void append_event_stream_head(std::string& out, const RequestFraming& framing) {
  append_http_head_start(out, 200);
  if (framing.http_1_1) out += "Transfer-Encoding: chunked\r\n";
  // Without X-Accel-Buffering, nginx holds events back until its buffer is full.
  out += "Content-Type: text/event-stream\r\nX-Accel-Buffering: no\r\nConnection: close\r\n\r\n";
}

void append_stream_event(std::string& events, std::string_view type, std::string_view json) {
  events += "event: ";
  append_within_line(events, type);
  events += "\ndata: ";
  append_within_line(events, json);
  events += "\n\n";
}

void append_stream_chunk(std::string& out, std::string_view events, const RequestFraming& framing) {
  if (framing.head_only) return;
  if (framing.http_1_1) out += fmt::format("{:x}\r\n", events.size());
  out += events;
  if (framing.http_1_1) out += "\r\n";
}

}  // namespace perdure
