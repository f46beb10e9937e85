#include "operators/process/call_log.hpp"

#include <fmt/core.h>

#include <utility>

#include "engine/base/text.hpp"

namespace perdure {

void CallLog::append(std::string_view text) {
  constexpr std::chrono::milliseconds kFlushInterval(250);
  if (text.empty() || cut_ || !sink_) return;
  if (pending_.empty()) timer_.start(kFlushInterval, [this] { sink_(take_rest()); });
  if (text.size() <= room_) {
    pending_ += text;
    room_ -= text.size();
    // A piece is one record, which the loop encodes and hashes in one job.
    if (pending_.size() >= Limits::kMiB) timer_.start({}, [this] { sink_(take_rest()); });
    return;
  }
  cut_ = true;
  pending_ += abbreviate(text, room_);
  pending_ += fmt::format("\n[the rest of this log is left out: one call may log {} MiB]\n",
                          Limits::kLogBytesPerCall / Limits::kMiB);
}

std::string CallLog::take_rest() {
  timer_.cancel();
  return std::exchange(pending_, {});
}

}  // namespace perdure
