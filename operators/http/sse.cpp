#include "operators/http/sse.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <utility>

#include "engine/base/limits.hpp"

namespace perdure {

std::vector<SseEvent> SseParser::feed(std::string_view bytes) {
  std::vector<SseEvent> events;
  while (!bytes.empty() && !overflowed_) {
    if (std::exchange(after_return_, false) && bytes.front() == '\n') bytes.remove_prefix(1);
    const std::size_t end = std::min(bytes.find_first_of("\r\n"), bytes.size());
    overflowed_ = event_.data.size() + line_.size() + end > Limits::kPayloadBytes;
    if (overflowed_) break;
    line_ += bytes.substr(0, end);
    if (end == bytes.size()) break;
    after_return_ = bytes[end] == '\r';
    bytes.remove_prefix(end + 1);
    if (auto event = take_line()) events.push_back(*std::move(event));
  }
  return events;
}

std::optional<SseEvent> SseParser::finish() {
  if (overflowed_) return std::nullopt;
  if (!line_.empty()) take_line();
  id_ = last_id_;
  return take_line();
}

std::optional<SseEvent> SseParser::take_line() {
  const std::string whole = std::exchange(line_, {});
  std::string_view line = whole;
  if (std::exchange(at_start_, false) && line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  if (line.empty()) {
    last_id_ = id_;
    SseEvent event = std::exchange(event_, {});
    if (event.data.size() <= 1) return std::nullopt;
    event.data.pop_back();
    return event;
  }
  const std::string_view name = line.substr(0, line.find(':'));
  std::string_view value = line.substr(std::min(name.size() + 1, line.size()));
  if (value.starts_with(' ')) value.remove_prefix(1);
  if (name == "error") event_.type = name;  // Not in the standard, but llama.cpp has reported errors so.
  if (name == "data" || name == "error") event_.data.append(value).append("\n");
  if (name == "event") event_.type = value;
  if (name == "id" && value.find('\0') == std::string_view::npos) id_ = value;
  if (name == "retry") {
    std::uint32_t millis = 0;
    const auto [end, error] = std::from_chars(value.begin(), value.end(), millis);
    if (error == std::errc() && end == value.end()) retry_ = std::chrono::milliseconds(millis);
  }
  return std::nullopt;
}

}  // namespace perdure
