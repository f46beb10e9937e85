#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "operators/scoped_timer.hpp"
#include "scheduler/runtime/runtime.hpp"
#include "scheduler/services/timer_index.hpp"

namespace perdure {

// Finds the entries of the timer index as they fall due, a page at a time. Between pages it keeps only two
// positions, so neither its memory nor a restart grows with the index.
//
// An entry is put off while another process has its run, or while its run would join a full queue. Those
// behind it still ring on time: the runs that fill the queue may be among them.
class TimerScan {
 public:
  // Acts on the entry and removes it, or reports false if another process has the run.
  using Ring = std::function<void(const TimerEntry&, std::function<void(bool rang)>)>;

  TimerScan(Runtime& runtime, std::size_t queue_size, Ring ring);

  // The store has this entry, or may have some from this position on.
  void expect(const TimerEntry& position);
  // A run has left the queue.
  void on_room();

 private:
  enum class Pass : std::uint8_t { kNew, kPutOff };

  void go_on();
  void read_page(const TimerEntry& from, Pass pass);
  void ring_page(const std::vector<TimerEntry>& page, std::size_t unfinished, Pass pass);
  void put_off(const TimerEntry& entry);

  Runtime& runtime_;
  std::size_t queue_size_;
  Ring ring_;
  std::optional<TimerEntry> next_;     // Every entry before it has rung, or has been put off.
  std::optional<TimerEntry> put_off_;  // The first of those.
  ScopedTimer until_next_;
  ScopedTimer until_second_try_;
  bool is_scanning_ = false;
  bool lacks_room_ = false;
  bool may_try_again_ = false;
};

}  // namespace perdure
