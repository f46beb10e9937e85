#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "operators/operators.hpp"
#include "operators/scoped_timer.hpp"

namespace perdure {

// Gathers a call's log into few large pieces, and ends it with a notice at Limits::kLogBytesPerCall.
class CallLog {
 public:
  CallLog(EventLoop& loop, Operators::LogSink sink) : timer_(loop), sink_(std::move(sink)) {}

  // The text is masked, valid UTF-8.
  void append(std::string_view text);
  bool is_cut() const { return cut_; }
  // Hands over what the sink has not had yet.
  std::string take_rest();

 private:
  ScopedTimer timer_;
  Operators::LogSink sink_;
  std::string pending_;
  std::size_t room_ = Limits::kLogBytesPerCall;
  bool cut_ = false;
};

}  // namespace perdure
