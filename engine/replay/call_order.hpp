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
// A call of a `parallel` tool waits for nothing. Inner agents start at once and run together, but their own
// calls come after the earlier effects of the answer that called them. To the later effects of that answer,
// an inner agent is one effect, which has failed if the last call of any of its tools has. None of this is
// stored: replay reports each call again.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/records/step.hpp"

namespace perdure {

// An effect that has not succeeded, and so stands in the way of later calls.
struct Obstacle {
  enum class State : std::uint8_t {
    kActive,    // It is running, or will without a person.
    kHeld,      // It waits for a person, or for another call that does.
    kFailed,    // It has an error for a result, or was rejected.
    kNoResult,  // It failed with nothing for the model, so a retry makes it again.
  };
  State state = State::kActive;
  std::string tool;
  bool is_request = false;  // A person was asked about it.
  bool is_agent = false;
  std::map<std::string, bool> failures;  // Of an agent: its tools whose last call failed, with `is_request`.

  bool has_ended() const { return state >= State::kFailed; }
};

struct OrderedCall {
  bool acts = false;
  bool parallel = false;
  bool is_request = false;
};

// The calls of the answers that an attempt is working on.
class CallOrder {
 public:
  void set(const StepPath& call, Obstacle obstacle);
  // Does nothing to a call that is no obstacle.
  void update(const StepPath& call, Obstacle::State state);
  void remove(const StepPath& call);
  void succeed(const StepPath& call, const std::string& tool);
  // A person is asked about the step, so the inner agents that it is within wait for them too.
  void hold_callers(const StepPath& step);
  void end_agent(const StepPath& call);
  // Whether one of those two has happened since the last time, so that waiting calls may have another
  // verdict.
  bool take_news() { return std::exchange(has_news_, false); }
  // A conversation has come to this turn, so it is done with the calls of the turn before.
  void begin_turn(StepPath turn);

  // What keeps the call from running now, or null. One that has ended does so for good.
  const Obstacle* obstacle_to(const StepPath& path, OrderedCall call) const;

  // The place in its answer of the first call that was this one's equal, which may be its own.
  std::uint32_t first_equal(const StepPath& call, std::string tool, std::string arguments);

 private:
  struct Calls {
    std::map<std::uint32_t, Obstacle> obstacles;
    std::map<std::pair<std::string, std::string>, std::uint32_t> firsts;
  };

  Obstacle* find(const StepPath& call);
  std::vector<Obstacle*> callers_of(StepPath step);
  void tell_callers_of_failure(const StepPath& call, const Obstacle& obstacle);

  std::map<StepPath, Calls> answers_;
  bool has_news_ = false;
};

// Tells the order what came of an effect.
void note_ending(CallOrder& order, const Step& step);

}  // namespace perdure
