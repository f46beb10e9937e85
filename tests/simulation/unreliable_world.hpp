#pragma once

#include "operators/operators.hpp"
#include "tests/simulation/stage.hpp"

namespace perdure {

// The model and the tools, as one process of the engine reaches them. Its calls die with it.
class UnreliableWorld final : public Operators {
 public:
  UnreliableWorld(EventLoop& loop, Stage& stage) : loop_(loop), stage_(stage) {}

  CallId ask(ModelCall call, std::function<void(ModelReply)> done) override;
  CallId call(ToolCall call, LogSink log, std::function<void(ToolReply)> done) override;
  void wind_down(CallId call) override;
  void kill(CallId call) override;
  std::string mask(const Dag& /*dag*/, std::string text) const override { return text; }

 private:
  enum class Ending : std::uint8_t { kInTime, kKilled, kNeverLeft };
  struct Flight {
    Timestamp leaves_at;
    std::function<void(Ending)> end;
  };
  // What will become of a call, unless it is killed first.
  struct Fate {
    Duration takes{};
    Delivery delivery = Delivery::kSucceeded;  // Unless there is an `error`.
    bool acts = true;
    bool times_out = false;
    std::optional<ErrorReply> error;
  };

  CallId fly(Duration delay, Duration takes, std::function<void(Ending)> end);
  void land(CallId call, Ending ending);
  Duration draw_latency();
  Fate draw_fate(const ToolCall& call, const Sending& sent);
  std::optional<Failure> draw_model_failure();
  CallId keep_session(const ToolCall& call, std::function<void(ToolReply)> done);
  Sending& receive(Sending call);
  ToolReply reply_to(Sending& call, const Fate& fate, Ending ending);

  EventLoop& loop_;
  Stage& stage_;
  std::map<CallId, Flight> flights_;
  CallId last_call_ = 0;
};

}  // namespace perdure
