#pragma once

#include <map>

#include "operators/operators.hpp"
#include "tests/simulation/dice.hpp"
#include "tests/stories/fake_loop.hpp"

namespace perdure {

// Operators whose calls take a while and can be killed. Tools are left to a subclass, and
// models give the answers that the DAG scripts unless it knows better.
class ScriptedOperators : public Operators {
 public:
  ScriptedOperators(FakeLoop& loop, Dice& dice) : loop_(loop), dice_(dice) {}

  CallId ask(ModelCall call, std::function<void(ModelReply)> done) override;
  void wind_down(CallId /*call*/) final {}
  void kill(CallId call) final;
  std::string mask(const Dag& /*dag*/, std::string text) const final { return text; }

 protected:
  static Failure cut_off();
  FakeLoop& loop() const { return loop_; }
  CallId start(Duration takes, std::function<void(bool killed)> end);

 private:
  void finish(CallId call, bool killed);

  FakeLoop& loop_;
  Dice& dice_;
  std::map<CallId, std::function<void(bool)>> under_way_;
  CallId last_call_ = 0;
};

}  // namespace perdure
