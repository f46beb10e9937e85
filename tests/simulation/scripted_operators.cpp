#include "tests/simulation/scripted_operators.hpp"

namespace perdure {

Failure ScriptedOperators::cut_off() {
  return {FailureClass::kTransient, errors::kWorkerLost, "it was killed"};
}

Operators::CallId ScriptedOperators::ask(ModelCall call, std::function<void(ModelReply)> done) {
  const ModelReply reply{call.transcript->script.at(call.transcript->turns.size()), {1, 10, 2}};
  return start(dice_.up_to(std::chrono::milliseconds(200)), [done = std::move(done), reply](bool killed) {
    done(killed ? ModelReply{cut_off()} : reply);
  });
}

void ScriptedOperators::kill(CallId call) {
  loop_.post([this, call] { finish(call, true); });
}

Operators::CallId ScriptedOperators::start(Duration takes, std::function<void(bool)> end) {
  under_way_.emplace(++last_call_, std::move(end));
  loop_.at(loop_.now() + takes, [this, call = last_call_] { finish(call, false); });
  return last_call_;
}

void ScriptedOperators::finish(CallId call, bool killed) {
  if (auto end = under_way_.extract(call)) end.mapped()(killed);
}

}  // namespace perdure
