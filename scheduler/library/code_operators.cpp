#include "scheduler/library/code_operators.hpp"

#include "scheduler/library/callables.hpp"

namespace perdure {
namespace {

Failure stopped_before_it_began() {
  return {FailureClass::kTransient, errors::kWorkerLost, "the call was stopped before it began"};
}

}  // namespace

Operators::CallId CodeOperators::ask(ModelCall call, std::function<void(ModelReply)> done) {
  if (call.transcript->model->api != ModelApi::kCode) return outside_->ask(std::move(call), std::move(done));
  const auto work = [call, done](const Program& program) -> EventLoop::Job {
    return [done, reply = ask_in_program(program, *call.transcript)]() mutable { done(std::move(reply)); };
  };
  return enqueue(*call.transcript->dag, {}, {work, [done] { done({stopped_before_it_began()}); }});
}

Operators::CallId CodeOperators::call(ToolCall call, LogSink log, std::function<void(ToolReply)> done) {
  if (!std::holds_alternative<CodeTarget>(call.target))
    return outside_->call(std::move(call), std::move(log), std::move(done));
  const auto work = [call, done](const Program& program) -> EventLoop::Job {
    return [done, reply = call_in_program(program, call)]() mutable { done(std::move(reply)); };
  };
  return enqueue(*call.dag, call.delay,
                 {work, [done] { done({Delivery::kNotSent, {}, stopped_before_it_began()}); }});
}

void CodeOperators::wind_down(CallId call) {
  call < kFirstOwnId ? outside_->wind_down(call) : withdraw(call);
}

void CodeOperators::kill(CallId call) { call < kFirstOwnId ? outside_->kill(call) : withdraw(call); }

Operators::CallId CodeOperators::enqueue(const Dag& dag, Duration delay, Errand errand) {
  const CallId id = next_id_++;
  errands_.emplace(id, std::move(errand));
  const auto join = [this, id, lane = lanes_.at(&dag)] {
    lane->waiting.push_back(id);
    hand_over(lane);
  };
  if (delay > Duration::zero()) {
    loop_.after(delay, join);
  } else {
    join();
  }
  return id;
}

// The next callable waits until the last one's result is on disk, so that a crash in it cannot lose that.
void CodeOperators::hand_over(const std::shared_ptr<Lane>& lane) {
  while (!lane->busy && !lane->waiting.empty()) {
    auto errand = errands_.extract(lane->waiting.front());
    lane->waiting.pop_front();
    if (!errand) continue;
    lane->busy = true;
    lane->caller->give([this, lane, work = std::move(errand.mapped().work)] {
      loop_.post([this, lane, deliver = work(*lane->program)] {
        deliver();
        lane->when_durable([this, lane] {
          lane->busy = false;
          hand_over(lane);
        });
      });
    });
  }
}

void CodeOperators::withdraw(CallId call) {
  if (auto errand = errands_.extract(call)) loop_.post(std::move(errand.mapped().withdraw));
}

}  // namespace perdure
