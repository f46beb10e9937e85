// The input is the body of an event stream.

#include <fmt/core.h>

#include "operators/http/sse.hpp"
#include "tests/fuzz/input.hpp"
#include "tests/fuzz/properties.hpp"
#include "tests/fuzz/targets.hpp"

namespace perdure {
namespace {

struct ParsedStream {
  std::vector<SseEvent> events;
  std::optional<SseEvent> unfinished;
  std::string last_id;
  std::optional<Duration> retry;
  bool operator==(const ParsedStream&) const = default;
};

ParsedStream parse_stream_pieces(const std::vector<std::string_view>& pieces) {
  SseParser parser;
  ParsedStream parsed;
  for (const std::string_view piece : pieces) {
    for (SseEvent& event : parser.feed(piece)) parsed.events.push_back(std::move(event));
  }
  parsed.unfinished = parser.finish();
  parsed.last_id = parser.last_id();
  parsed.retry = parser.retry();
  return parsed;
}

std::string write_stream_again(const std::vector<SseEvent>& events, std::string_view line_end) {
  std::string stream;
  for (const SseEvent& event : events) {
    stream += fmt::format("event: {0}{1}: a comment{1}data: ", event.type, line_end);
    for (const char c : event.data) stream += c == '\n' ? fmt::format("{}data: ", line_end) : std::string{c};
    stream.append(line_end).append(line_end);
  }
  return stream;
}

}  // namespace

void fuzz_sse(std::string_view input) {
  const ParsedStream whole = parse_stream_pieces({input});
  require(parse_stream_pieces(cut_into_pieces(input)) == whole, "the cuts change the events");
  // The id goes back in a header.
  require(whole.last_id.find_first_of(std::string_view("\r\n\0", 3)) == std::string::npos, whole.last_id);
  for (const SseEvent& event : whole.events) require(!event.data.empty());
  for (const std::string_view line_end : {"\n", "\r", "\r\n"}) {
    const std::string stream = write_stream_again(whole.events, line_end);
    require(parse_stream_pieces({stream}) == ParsedStream{whole.events}, stream);
  }
  // A stream that is cut off gives no event that the whole one lacks.
  const ParsedStream half = parse_stream_pieces({input.substr(0, input.size() / 2)});
  require(std::ranges::mismatch(half.events, whole.events).in1 == half.events.end());
}

}  // namespace perdure
