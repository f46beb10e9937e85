#pragma once

#include <deque>
#include <map>
#include <memory>

#include "operators/event_loop.hpp"
#include "operators/operators.hpp"
#include "scheduler/library/caller_thread.hpp"
#include "scheduler/library/program.hpp"

namespace perdure {

// Hands the calls of a program's code to the thread that waits for their run, and all others to `outside`.
// A callable cannot be interrupted, so one that has begun is answered when it returns, whatever stops the
// run.
class CodeOperators final : public Operators {
 public:
  // One run's way to its program.
  struct Lane {
    const Program* program = nullptr;
    std::shared_ptr<CallerThread> caller;
    std::function<void(EventLoop::Job)> when_durable;
    std::deque<CallId> waiting;
    bool busy = false;
  };

  CodeOperators(EventLoop& loop, std::unique_ptr<Operators> outside)
      : loop_(loop), outside_(std::move(outside)) {}

  // Each run has a bound Dag of its own.
  void attach(const Dag& dag, Lane lane) { lanes_[&dag] = std::make_shared<Lane>(std::move(lane)); }
  void detach(const Dag& dag) { lanes_.erase(&dag); }

  CallId ask(ModelCall call, std::function<void(ModelReply)> done) override;
  CallId call(ToolCall call, LogSink log, std::function<void(ToolReply)> done) override;
  void wind_down(CallId call) override;
  void kill(CallId call) override;
  std::string mask(const Dag& dag, std::string text) const override {
    return outside_->mask(dag, std::move(text));
  }

 private:
  // A call that has not begun.
  struct Errand {
    std::function<EventLoop::Job(const Program&)> work;  // Returns the job that delivers its reply.
    EventLoop::Job withdraw;
  };

  CallId enqueue(const Dag& dag, Duration delay, Errand errand);
  void hand_over(const std::shared_ptr<Lane>& lane);
  void withdraw(CallId call);

  static constexpr CallId kFirstOwnId = CallId{1} << 63U;  // Those below are of `outside`.

  EventLoop& loop_;
  std::unique_ptr<Operators> outside_;
  std::map<const Dag*, std::shared_ptr<Lane>> lanes_;
  std::map<CallId, Errand> errands_;
  CallId next_id_ = kFirstOwnId;
};

}  // namespace perdure
