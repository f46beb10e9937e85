#include "tests/simulation/waits/outside.hpp"

#include <algorithm>

#include "engine/calls/render.hpp"

namespace perdure {

// People here reject every request to repeat a call, but they do retry tasks that failed after acting.
void OutsideOperators::check_is_allowed(std::string_view tool, const std::string& subject) const {
  Chronicle& chronicle = outside_.chronicle;
  const std::string effect = fmt::format("{} {}", tool, subject);
  outside_.watch.check_may_act(parent_of(subject), effect);
  if (tool == "refund" && outside_.approvers[subject].size() < 2)
    chronicle.violate(Guarantee::kApproval, "{} was sent without two approvers", effect);
  unsigned reopenings = 0;
  for (const auto& [who, times] : outside_.watch.reopenings)
    reopenings += subject.starts_with(who + '.') ? times : 0;
  const ReceivedEffect& earlier = outside_.effects[subject];
  if (earlier.acted > std::min(earlier.failed, reopenings))
    chronicle.violate(Guarantee::kOnce, "{} was sent again after it had acted", effect);
}

Operators::CallId OutsideOperators::call(ToolCall call, LogSink /*log*/,
                                         std::function<void(ToolReply)> done) {
  using namespace std::chrono_literals;
  Dice& dice = outside_.dice;
  const auto& argv = std::get<ProcessTarget>(call.target).argv;
  const std::string tool = show(argv.at(0));
  const std::string subject = show(argv.at(1));
  Delivery delivery = Delivery::kSucceeded;
  if (dice.percent(outside_.tool_faults))
    delivery = dice.one_of(
        {Delivery::kNotSent, Delivery::kUnknown, tool == "pack" ? Delivery::kErrored : Delivery::kRefused});
  const bool acts = delivery == Delivery::kSucceeded || (delivery >= Delivery::kErrored && dice.percent(60));
  outside_.chronicle.tell("tool   <- {} {}, which {} and {}", tool, subject, acts ? "acts" : "does not act",
                          delivery == Delivery::kSucceeded ? "succeeds" : "fails");
  outside_.chronicle.count(fmt::format("a call of {}", tool));
  if (std::ranges::count(subject, '.') > 1) outside_.chronicle.count("an effect of a child");
  check_is_allowed(tool, subject);
  ReceivedEffect& effect = outside_.effects[subject];
  effect.last_sent_at = loop().now();
  effect.acted += acts ? 1 : 0;
  effect.failed += acts && delivery == Delivery::kErrored ? 1 : 0;
  if (acts && tool == "order" && dice.percent(50)) {
    loop().after(dice.up_to(dice.one_of<Duration>({1ms, 1s, 10s})),
                 [this, key = show(argv.at(2))] { outside_.call_back(key); });
  }
  const Failure failure{FailureClass::kTransient, errors::kWorkerLost, "it went wrong"};
  return start(dice.up_to(dice.one_of<Duration>({10ms, 1s, 1s, 8s})),
               [done = std::move(done), delivery, failure](bool killed) {
                 done({killed ? Delivery::kUnknown : delivery, "done", killed ? cut_off() : failure});
               });
}

}  // namespace perdure
