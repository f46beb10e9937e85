#pragma once

#include <map>
#include <set>
#include <string>

#include "tests/simulation/onlooker.hpp"
#include "tests/simulation/scripted_operators.hpp"

namespace perdure {

// Two DAGs of one or two agent tasks, which share a budget through `include` and each have one by customer.
struct DeskDags {
  DeskDags(const std::string& folder, Dice& dice, Chronicle& chronicle);

  std::map<std::string, bool, std::less<>> has_sessions;  // By id.
  unsigned shared_cost = 0;
  unsigned own_cost = 0;
};

struct DeskTask {
  std::string state;
  bool is_in_turn = false;         // It has asked the model since it last left its session.
  std::set<std::string> messages;  // Acknowledged.
  std::set<std::string> heard;
};

bool waits_for_budget(const Json& task);

struct DeskRun {
  Json status;
  std::string session;       // "DAG/CUSTOMER", or "" if its DAG has none.
  unsigned grants = 0;       // Of a session, to any of its tasks.
  bool is_reopened = false;  // Somebody has asked for a retry or a clear, which may withdraw answers.
  ByName<DeskTask> tasks;
};

// The provider and the receiver of payments. They check each request against what the store says just then.
class Desk {
 public:
  Desk(const DeskDags& dags, Dice& dice, Onlooker& onlooker, Chronicle& chronicle)
      : dags_(dags), dice_(dice), onlooker_(onlooker), chronicle_(chronicle) {}

  void on_commit(const std::vector<Write>& writes);
  ModelReply answer(const Transcript& request);
  ToolReply receive(const ToolCall& call);
  bool has_paid(const std::string& idempotency_key) const { return keys_.contains(idempotency_key); }

  ByName<DeskRun> runs;
  unsigned faults = 0;  // In percent.
  std::size_t window_bytes = SIZE_MAX;

 private:
  std::string scope_of(const std::string& run_id, const std::string& task) const;
  void check_session(const std::string& run_id, const std::string& task, const Transcript& request,
                     const std::string& text);
  void check_memory(const std::string& run_id, const std::string& task, const std::string& text);
  void check_is_unrecorded(const std::string& run_id, const std::string& task, std::string_view tag);
  Answer next_turn(const std::string& run_id, const Transcript& request);
  Answer summary(const std::string& run_id, const Transcript& request);
  void bill(const std::string& run_id, const Transcript& request, const Usage& usage);

  const DeskDags& dags_;
  Dice& dice_;
  Onlooker& onlooker_;
  Chronicle& chronicle_;
  ByName<ByName<std::string>> paid_;  // Who paid each order, by session or else by task.
  std::set<std::string> keys_;
  ByName<Money> billed_;  // By budget, key and hour.
};

class DeskOperators final : public ScriptedOperators {
 public:
  DeskOperators(FakeLoop& loop, Dice& dice, Desk& desk)
      : ScriptedOperators(loop, dice), dice_(dice), desk_(desk) {}

  CallId ask(ModelCall call, std::function<void(ModelReply)> done) override;
  CallId call(ToolCall call, LogSink log, std::function<void(ToolReply)> done) override;

 private:
  Dice& dice_;
  Desk& desk_;
};

}  // namespace perdure
