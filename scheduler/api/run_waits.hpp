#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include "scheduler/api/exchange.hpp"
#include "scheduler/commands/request_reads.hpp"

namespace perdure {

// The `wait` of a request: how long its reply may be held back. Zero if it has none.
Result<Duration> take_wait(Inputs& inputs);

// Requests that are answered once a run is no longer active, or when their time is up.
class RunWaits final : public RunObserver {
 public:
  // It gets the run if that has only just left memory, and otherwise null.
  using Then = std::function<void(const Run*)>;

  RunWaits(Runtime& runtime, RequestReads& reads);

  // `then` is not called if the client leaves first, or if its token is revoked.
  void add(const std::string& run_id, const Reply& reply, std::string token, Duration longest, Then then);
  void refuse_those_of(std::string_view token);

  void on_released(const Run& run) override;
  void on_dormant_released(const std::string& run_id, const std::string& dag) override;

 private:
  using Key = std::pair<std::string, std::uint64_t>;  // A run, and the order of asking.
  struct Wait {
    std::string token;  // Its name, if the caller has one.
    Reply reply;
    Then then;
    EventLoop::TimerId timer = 0;
    std::shared_ptr<Subscription> watch;  // While the run is with another process, or on offer.
  };
  using Waits = std::map<Key, Wait>;

  bool may_go_on_unloaded() const { return runtime_.coordinator().is_shared() || runtime_.keeps_time(); }
  Wait take(Waits::iterator place);
  // Those that had been added when `asked_` stood at `through`.
  std::vector<Key> waits_for(const std::string& run_id, std::uint64_t through) const;
  void end_waits(const std::vector<Key>& keys, const Run* released);
  void look_elsewhere(const std::string& run_id);
  void watch_elsewhere(const std::string& run_id, const std::vector<Key>& keys);

  Runtime& runtime_;
  RequestReads& reads_;
  Waits waits_;
  std::uint64_t asked_ = 0;
};

}  // namespace perdure
