#pragma once

#include <cstddef>
#include <deque>
#include <functional>

#include "operators/event_loop.hpp"

namespace perdure {

// One commit can hold the events of 100,000 tasks, and each may go to hundreds of streams. So they are sent a
// share in each turn of the loop, in their order. Those that fit in the present turn's share leave at once.
class EventQueue {
 public:
  // Sends the events of its batch from `first` up to `end`.
  using Send = std::function<void(std::size_t first, std::size_t end)>;

  EventQueue(EventLoop& loop, std::function<std::size_t()> count_streams)
      : loop_(loop), count_streams_(std::move(count_streams)) {}

  void add(std::size_t events, Send send);
  // Sends all that waits, whatever that takes.
  void flush();

 private:
  struct Batch {
    std::size_t next = 0;
    std::size_t end = 0;
    Send send;
  };

  void begin_turn();
  void send_up_to(std::size_t& allowed);

  EventLoop& loop_;
  std::function<std::size_t()> count_streams_;
  std::deque<Batch> batches_;
  std::size_t waiting_ = 0;
  std::size_t left_in_turn_ = 0;
  bool has_turn_ = false;
};

}  // namespace perdure
