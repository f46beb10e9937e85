#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include "scheduler/api/exchange.hpp"
#include "scheduler/runtime/runtime.hpp"

namespace perdure {

// The `wait` of a request: how long its reply may be held back. Zero if it has none.
Result<Duration> take_wait(Inputs& inputs);

// Requests that are answered once a run is no longer carried on, or when their time is up.
class RunWaits final : public RunObserver {
 public:
  using Reply = std::function<void(const Run&)>;

  explicit RunWaits(Runtime& runtime);

  // The run must be active. `reply` is not called if the client leaves first.
  void add(const Exchange& exchange, const std::string& run_id, Duration longest, Reply reply);
  void refuse_those_of(std::string_view token);

  void on_released(const Run& run) override;

 private:
  using Key = std::pair<std::string, std::uint64_t>;  // A run, and the order of asking.
  struct Wait {
    std::string token;  // Its name, if the caller has one.
    std::shared_ptr<Responder> responder;
    Reply reply;
    EventLoop::TimerId timer = 0;
    std::shared_ptr<void> watch;  // While the run is with another process, or on offer.
  };
  using Waits = std::map<Key, Wait>;

  Wait take(Waits::iterator place);
  void answer(const std::string& run_id, const Wait& wait);
  void look_elsewhere(const std::string& run_id);

  Runtime& runtime_;
  Waits waits_;
  std::uint64_t asked_ = 0;
};

}  // namespace perdure
