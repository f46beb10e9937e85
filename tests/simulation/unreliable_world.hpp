#pragma once

#include <memory>
#include <vector>

#include "operators/operators.hpp"
#include "scheduler/http/message.hpp"
#include "tests/simulation/stage.hpp"

namespace perdure {

class ExternalProcess;

// How a call travels to its receiver.
struct Transport {
  Protocol protocol = Protocol::kCommand;
  std::optional<Duration> timeout;
  Duration delay{};  // Before it leaves.
};

Failure killed_failure();
unsigned revision_of(const Dag& dag);

// The model and the tools, as one process of the engine reaches them. Its calls and its children die with it.
class UnreliableWorld final : public Operators {
 public:
  UnreliableWorld(EventLoop& loop, Stage& stage);
  ~UnreliableWorld() override;

  CallId ask(ModelCall call, std::function<void(ModelReply)> done) override;
  CallId call(ToolCall call, LogSink log, std::function<void(ToolReply)> done) override;
  void wind_down(CallId call) override;
  void kill(CallId call) override;
  std::string mask(const Dag& /*dag*/, std::string text) const override { return text; }

  // The engine's calls go through these two, and so do those of a task's process. The transcript must last
  // until `done` has run. `error` is the receiver's, if it gave one.
  CallId ask_model(const Transcript& request, unsigned revision, std::function<void(ModelReply)> done);
  CallId send(Sending call, const Transport& transport,
              std::function<void(const ToolReply& reply, const ErrorReply* error)> done);
  // The caller has died. If the call is still under way, its `done` runs before this returns.
  void cut_off(CallId call) { land(call, Ending::kKilled); }

  RequestHandler* step_endpoint = nullptr;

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
  Fate draw_fate(const Transport& transport, const Sending& sent);
  std::optional<Failure> draw_model_failure();
  CallId keep_session(const ToolCall& call, std::function<void(ToolReply)> done);
  CallId start_process(const ToolCall& call, std::function<void(ToolReply)> done);
  Sending& receive(Sending call);
  ToolReply reply_to(Sending& call, const Fate& fate, Ending ending);

  EventLoop& loop_;
  Stage& stage_;
  std::map<CallId, Flight> flights_;
  std::vector<std::unique_ptr<ExternalProcess>> processes_;  // Also those that have ended.
  CallId last_call_ = 0;
};

}  // namespace perdure
