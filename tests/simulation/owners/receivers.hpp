#pragma once

#include "tests/simulation/owners/database.hpp"
#include "tests/simulation/scripted_operators.hpp"
#include "tests/simulation/workload.hpp"

namespace perdure {

inline constexpr std::size_t kSimulatedPool = 2;
inline constexpr std::size_t kSimulatedActiveRuns = 3;

// What reaches the tools, and the checks of it. A command is [TOOL, SUBJECT], and acts at most once for its
// subject, unless a person asks again. A call may arrive at any time within its timeout, whatever has become
// of its sender, and may act and then give any error that is not proof.
struct ToolReceivers {
  struct Call {
    MemberId sender = kNoMember;
    std::string run_id;
    std::string effect;  // "TOOL SUBJECT"
    bool is_awaited = true;
    bool is_on_its_way = true;
  };

  Call& receive(MemberId sender, const ToolCall& call);
  void act(Call& call);
  bool is_on_its_way(const std::string& effect) const;

  SimulatedDatabase& database;
  Chronicle& chronicle = database.chronicle;
  std::deque<Call> calls;
  std::map<std::string, unsigned> acted;
  std::map<std::string, unsigned> failed;        // After it had acted.
  std::map<std::string, unsigned> retried_runs;  // Or cleared.
  std::set<std::string> approved_runs;
  std::set<std::string> misjudged;  // A person said that it had not run, without waiting to see.
  std::set<std::string> notified;
};

// One process's way to them.
class OwnerOperators final : public ScriptedOperators {
 public:
  OwnerOperators(FakeLoop& own_loop, ToolReceivers& receivers, MemberId member)
      : ScriptedOperators(own_loop, receivers.database.dice), receivers_(receivers), member_(member) {}

  CallId call(ToolCall call, LogSink log, std::function<void(ToolReply)> done) override;

 private:
  ToolReceivers& receivers_;
  const MemberId member_;
};

}  // namespace perdure
