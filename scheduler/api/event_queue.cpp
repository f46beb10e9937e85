#include "scheduler/api/event_queue.hpp"

#include <algorithm>
#include <utility>

namespace perdure {

void EventQueue::add(std::size_t events, Send send) {
  if (events == 0) return;
  batches_.push_back({0, events, std::move(send)});
  waiting_ += events;
  if (!has_turn_) begin_turn();
  send_up_to(left_in_turn_);
}

void EventQueue::flush() {
  std::size_t all = waiting_;
  send_up_to(all);
}

void EventQueue::begin_turn() {
  constexpr std::size_t kSendsPerTurn = 8192;
  constexpr std::size_t kSendsPerEvent = 8;  // What making an event's text costs, counted in sends.
  // The share grows with the queue, which therefore cannot grow for ever.
  constexpr std::size_t kMostTurnsBehind = 128;
  has_turn_ = true;
  left_in_turn_ =
      1 + std::max(kSendsPerTurn / (count_streams_() + kSendsPerEvent), waiting_ / kMostTurnsBehind);
  loop_.post([this] {
    has_turn_ = false;
    if (waiting_ == 0) return;
    begin_turn();
    send_up_to(left_in_turn_);
  });
}

void EventQueue::send_up_to(std::size_t& allowed) {
  while (allowed > 0 && !batches_.empty()) {
    Batch& batch = batches_.front();
    const std::size_t count = std::min(allowed, batch.end - batch.next);
    allowed -= count;
    waiting_ -= count;
    batch.next += count;
    batch.send(batch.next - count, batch.next);
    if (batch.next == batch.end) batches_.pop_front();
  }
}

}  // namespace perdure
