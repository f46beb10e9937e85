#pragma once

// A model writes the calls of one answer as a list of things to do: refund, then write that it is refunded.
// To run them all at once would send that mail after a refund that was refused. So an answer's effects run in
// its order, and stop at the first that does not succeed.
//
//   An earlier effect that     Effect     Effect that a person is asked about     Read
//   is running or about to     waits      waits                                   waits
//   waits for a person         waits      goes on                                 goes on
//   failed                     dropped    dropped, unless that was a request too  goes on
//
// A question counts as an effect that a person is asked about, and any other wait as one that is running.
// An effect of a `parallel` tool waits for nothing. Inner agents start at once and run together, but their
// own calls come after the earlier effects of the answer that called them. To the later effects of that
// answer, an inner agent is one effect, which has failed if the last call of any of its tools has.
//
// A second equal effect in one answer is a duplicate, and is dropped too, unless its tool has a key or says
// `repeat: allow`. The model is told why a call was dropped.

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "engine/records/step.hpp"
#include "engine/state/answer_effects.hpp"

namespace perdure {

struct OrderedCall {
  bool acts = false;
  bool parallel = false;
  bool is_request = false;  // A person is or was asked about it.
};

// Applies those rules to an attempt's effects, which outlive it.
class CallOrder {
 public:
  explicit CallOrder(AnswerEffects& effects) : effects_(effects) {}

  void set(const StepPath& call, Obstacle obstacle);
  // Does nothing to a call that is no obstacle.
  void update(const StepPath& call, Obstacle::State state);
  void remove(const StepPath& call);
  void succeed(const StepPath& call, const std::string& tool);
  // Takes note of what came of an effect.
  void end_call(const Step& step);
  // A person is asked about the step, so the inner agents that it is within wait for them too.
  void block_callers(const StepPath& step);
  void end_agent(const StepPath& call);
  // Whether one of those two has happened since the last time, so that waiting calls may have another
  // verdict.
  bool take_news() { return std::exchange(effects_.inner_agent_moved, false); }
  // A conversation has come to this turn, so it is done with the calls of the turn before.
  void begin_turn(const StepPath& turn);

  // What keeps the call from running now, or null. One that has ended does so for good.
  const Obstacle* obstacle_to(const StepPath& path, OrderedCall call) const;

  // The position in its answer of the first call that was this one's equal, which may be its own.
  std::uint32_t first_equal(const StepPath& call, ToolId tool, std::string arguments);

 private:
  Obstacle* find(const StepPath& call);
  const Obstacle* obstacle_in_answer(const StepPath& path, OrderedCall call, bool counts_agents) const;
  std::vector<Obstacle*> callers_of(const StepPath& step);
  void tell_callers_of_failure(const StepPath& call, const Obstacle& obstacle);

  AnswerEffects& effects_;
};

}  // namespace perdure
