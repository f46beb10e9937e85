#pragma once

#include "operators/operators.hpp"
#include "tests/simulation/owners/database.hpp"

namespace perdure {

inline constexpr Duration kSimulatedToolTimeout = std::chrono::seconds(40);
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

// One process's way to them. Models give the answers that the DAG scripts.
class OwnerOperators final : public Operators {
 public:
  OwnerOperators(FakeLoop& loop, ToolReceivers& receivers, MemberId member)
      : loop_(loop), receivers_(receivers), member_(member) {}

  CallId ask(ModelCall call, std::function<void(ModelReply)> done) override;
  CallId call(ToolCall call, LogSink log, std::function<void(ToolReply)> done) override;
  void wind_down(CallId /*call*/) override {}
  void kill(CallId call) override;
  std::string mask(const Dag& /*dag*/, std::string text) const override { return text; }

 private:
  CallId start(Duration takes, std::function<void(bool killed)> end);
  void finish(CallId call, bool killed);

  FakeLoop& loop_;
  ToolReceivers& receivers_;
  const MemberId member_;
  std::map<CallId, std::function<void(bool)>> under_way_;
  CallId last_call_ = 0;
};

}  // namespace perdure
