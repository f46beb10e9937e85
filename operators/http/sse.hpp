#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/time.hpp"

namespace perdure {

struct SseEvent {
  std::string type;  // Empty if it names none.
  std::string data;
  bool operator==(const SseEvent&) const = default;
};

// Reads text/event-stream, however it is cut into pieces.
class SseParser {
 public:
  // The events that these bytes complete. One with no data is passed over.
  std::vector<SseEvent> feed(std::string_view bytes);
  // At the end of the body: a last event that lacks its blank line, and so may be cut short.
  std::optional<SseEvent> finish();

  // The size of the event that is not complete yet.
  std::size_t buffered() const { return event_.data.size() + line_.size(); }
  // An event passed Limits::kPayloadBytes, and nothing more is read.
  bool overflowed() const { return overflowed_; }
  // As of the last whole event.
  const std::string& last_id() const { return last_id_; }
  std::optional<Duration> retry() const { return retry_; }

 private:
  std::optional<SseEvent> take_line();

  std::string line_;
  SseEvent event_;
  std::string id_;
  std::string last_id_;
  std::optional<Duration> retry_;
  bool at_start_ = true;
  bool after_return_ = false;
  bool overflowed_ = false;
};

}  // namespace perdure
