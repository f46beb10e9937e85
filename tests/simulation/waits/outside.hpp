#pragma once

// What the world outside the daemons has sent and received. The checks trust this, and little else.

#include <deque>

#include "tests/simulation/scripted_operators.hpp"
#include "tests/simulation/waits/run_watch.hpp"

namespace perdure {

// Its payload is {"signal": its place among all}, so that a repeat under one id can be told from the first.
struct SentSignal {
  std::string address;  // "NAME KEY"
  std::string id;
  Timestamp sent_at;
  std::optional<Timestamp> acknowledged_at;
  bool is_duplicate = false;  // The reply said so.
};

// A command is [TOOL, SUBJECT, ...], and its subject is the `who` of its run and the name of the call.
struct ReceivedEffect {
  unsigned acted = 0;
  unsigned failed = 0;  // After it had acted.
  Timestamp last_sent_at;
};

struct Outside {
  Dice& dice;
  Chronicle& chronicle;
  RunWatch& watch;
  unsigned tool_faults = 0;  // In percent.
  std::function<void(const std::string& key)> call_back;

  std::deque<SentSignal> signals;
  std::map<std::string, ReceivedEffect> effects;           // By subject.
  std::map<std::string, std::set<std::string>> approvers;  // Who has sent an approval, by subject.
  std::map<std::string, std::set<std::string>> answers;    // The values sent, by "WHO TASK".
};

// One process's way to the receivers, which act as soon as a call leaves. `order` may call back at any time
// from then on.
class OutsideOperators final : public ScriptedOperators {
 public:
  OutsideOperators(FakeLoop& own_loop, Outside& outside)
      : ScriptedOperators(own_loop, outside.dice), outside_(outside) {}

  CallId call(ToolCall call, LogSink log, std::function<void(ToolReply)> done) override;

 private:
  void check_is_allowed(std::string_view tool, const std::string& subject) const;

  Outside& outside_;
};

}  // namespace perdure
