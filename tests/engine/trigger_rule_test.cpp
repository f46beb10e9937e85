#include "engine/state/trigger_rule.hpp"

#include <gtest/gtest.h>

#include <map>
#include <string>

namespace perdure {
namespace {

// Upstream tasks are letters: Success, Failed, Upstream failed, sKipped, and ? for one that has not finished.
RuleVerdict verdict_for(TriggerRule rule, std::string_view upstream) {
  static const std::map<char, TaskState> kStates{{'S', TaskState::kSuccess},
                                                 {'F', TaskState::kFailed},
                                                 {'U', TaskState::kUpstreamFailed},
                                                 {'K', TaskState::kSkipped},
                                                 {'?', TaskState::kRunning}};
  UpstreamTally tally;
  for (const char task : upstream) ++tally.slot(kStates.at(task), false);
  return judge_rule(rule, tally);
}

TEST(TriggerRules, DecideAsDocumented) {
  const std::vector<std::string> upstreams{"SS", "SF", "SK", "FU", "FK", "KK", "UU", "S?", "F?", "K?"};
  // Run, sKip, Upstream failed, or ? for not yet.
  const std::map<std::string, std::string> verdicts{{"all_success", "RUKUUKU?U?"},
                                                    {"all_done", "RRRRRRR???"},
                                                    {"all_failed", "KKKRKKRK?K"},
                                                    {"all_skipped", "KKKKKRKKK?"},
                                                    {"all_done_min_one_success", "RRKUKKU??K"},
                                                    {"none_failed", "RURUURU?U?"},
                                                    {"none_failed_min_one_success", "RURUUKU?U?"},
                                                    {"none_skipped", "RRKRKKR??K"},
                                                    {"one_success", "RRRUUKUR??"},
                                                    {"one_failed", "KRKRRKR?R?"},
                                                    {"one_done", "RRRRRKKRR?"},
                                                    {"always", "RRRRRRRRRR"}};
  ASSERT_EQ(verdicts.size(), names_of(TriggerRule{}).size());
  for (const auto& [name, expected] : verdicts) {
    const TriggerRule rule = *from_name<TriggerRule>(name);
    std::string got;
    for (const std::string& upstream : upstreams)
      got += "?RKU"[static_cast<int>(verdict_for(rule, upstream))];
    EXPECT_EQ(got, expected) << name;
    EXPECT_EQ(verdict_for(rule, ""), RuleVerdict::kRun) << name;
  }
}

TEST(TriggerRules, GiveOneVerdictUnderEveryFinishingOrder) {
  constexpr int kTasks = 4;
  for (const std::string_view name : names_of(TriggerRule{})) {
    const TriggerRule rule = *from_name<TriggerRule>(name);
    // Every sequence of outcomes is one finishing order of one set of outcomes.
    for (unsigned sequence = 0; sequence < 1U << (2 * kTasks); ++sequence) {
      std::string upstream(kTasks, '?');
      RuleVerdict first = verdict_for(rule, upstream);
      for (unsigned i = 0; i < kTasks; ++i) {
        upstream[i] = "SFUK"[(sequence >> (2 * i)) % 4];
        if (first == RuleVerdict::kUndecided) first = verdict_for(rule, upstream);
      }
      EXPECT_NE(first, RuleVerdict::kUndecided) << name << ' ' << upstream;
      EXPECT_EQ(first, verdict_for(rule, upstream)) << name << ' ' << upstream;
    }
  }
}

}  // namespace
}  // namespace perdure
