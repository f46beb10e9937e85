#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "operators/scoped_timer.hpp"

namespace perdure {

// A longer wait is left to the task's own retries, which hold no slot and survive a restart.
inline constexpr std::chrono::seconds kLongestRequestWait(60);

class ModelTicket;

// For each model, the requests that are out or waiting, and the pause that its provider asked for. A model
// with none of these has no entry. It outlives its tickets.
class ModelQueues {
 public:
  explicit ModelQueues(EventLoop& loop) : loop_(loop) {}
  ModelQueues(const ModelQueues&) = delete;
  ModelQueues& operator=(const ModelQueues&) = delete;

  std::size_t size() const { return queues_.size(); }

 private:
  friend class ModelTicket;

  struct Queue {
    explicit Queue(EventLoop& loop) : timer(loop) {}

    std::map<std::uint64_t, ModelTicket*> waiting;
    std::multiset<unsigned> limits;  // One for each ticket that is waiting or admitted. The lowest holds.
    unsigned admitted = 0;
    SteadyTime paused_until{};
    bool is_advancing = false;
    ScopedTimer timer;
  };
  using Entry = std::map<std::string, Queue>::iterator;

  void advance(Entry entry);
  void advance_after(Entry entry, Duration wait);

  EventLoop& loop_;
  std::map<std::string, Queue> queues_;
  std::uint64_t last_number_ = 0;
};

// One request's place. Older tickets go first, also when they join again for another try.
class ModelTicket {
 public:
  // Gets nothing when the request may leave. Gets the rest of a pause that is longer than
  // kLongestRequestWait when the ticket has been put out of the queue.
  using Called = std::function<void(std::optional<Duration> pause)>;

  ModelTicket(ModelQueues& queues, std::string model, std::optional<unsigned> limit, Called called);
  ModelTicket(const ModelTicket&) = delete;
  ModelTicket& operator=(const ModelTicket&) = delete;
  ~ModelTicket() { leave(); }

  // It may be called from inside this method, but no other ticket is.
  void join();
  // Of an admitted ticket: holds back every request for the model.
  void pause_all(Duration wait);
  bool has_sat_out_a_pause() const { return (*entry_)->second.paused_until > joined_at_; }
  // Frees its place, if it has one. The next ticket is called from a later job, so that requests which are
  // stopped together do not let each other out.
  void leave();

 private:
  friend class ModelQueues;

  ModelQueues& queues_;
  std::string model_;
  unsigned limit_;
  std::uint64_t number_;
  Called called_;
  SteadyTime joined_at_{};
  std::optional<ModelQueues::Entry> entry_;
};

}  // namespace perdure
