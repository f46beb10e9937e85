#pragma once

// Brings signals and waits together. A queue is changed only in a turn, and a kept signal is removed in the
// commit that gives it to its run. So it goes to one waiter, whoever dies when.
//
// A wait's row is written with its record, outside any turn, and its job then takes a turn to look at the
// queue. So a signal that comes meanwhile either finds the wait or is found by it. The job also decides a
// timeout, which therefore never beats a signal that was acknowledged in time.

#include <functional>
#include <optional>
#include <string>

#include "scheduler/services/jobs/jobs.hpp"
#include "scheduler/services/jobs/signal_queue.hpp"
#include "scheduler/services/jobs/turns.hpp"

namespace perdure {

struct SignalRequest {
  SignalWait address;
  Json payload;
  std::string id;  // Empty for none.
  std::string sender;
  Duration keep = kSignalsKeptFor;
};

struct SignalReceipt {
  enum class State : std::uint8_t { kDelivered, kKept, kDuplicate };
  State state = State::kKept;
  std::string run_id;  // That took it, or is about to in another process.
  std::optional<Timestamp> expires_at;
};
constexpr auto names_of(SignalReceipt::State) { return names("delivered", "kept", "duplicate"); }

class Signals final : public RunObserver {
 public:
  using Done = std::function<void(Result<SignalReceipt>)>;

  Signals(Runtime& runtime, Jobs& jobs, Turns& turns);

  // `done` runs in the job of the loop that records the signal, so what it writes is committed with that. It
  // must tell nobody before that is on disk.
  void send(SignalRequest request, Done done);

  void on_driven(const Run& run) override;
  std::function<void()> on_decided(const Run& run, std::span<const Record> records,
                                   std::uint64_t sequence) override;

 private:
  struct Fresh;
  using FreshPtr = std::shared_ptr<Fresh>;

  void request_look(const Run& run, const EventWait& wait);
  void admit(const FreshPtr& fresh);
  void accept(const Fresh& fresh, SignalReceipt receipt);
  void match(const std::string& queue, const FreshPtr& fresh, const JobDone& done);
  void deliver(const std::string& queue, const SignalMatch& found, const FreshPtr& fresh,
               const JobDone& done);
  void do_job(const std::string& subject, const JobDone& done);

  Runtime& runtime_;
  Jobs& jobs_;
  Turns& turns_;
};

}  // namespace perdure
