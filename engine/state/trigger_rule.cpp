#include "engine/state/trigger_rule.hpp"

#include <array>

namespace perdure {
namespace {

// The verdict when all have finished. It depends only on which outcomes occur, not on how often.
RuleVerdict final_verdict(TriggerRule rule, const UpstreamTally& tally) {
  using enum RuleVerdict;
  const bool succeeded = tally.succeeded > 0;
  const bool failed = tally.failed + tally.blocked > 0;
  const bool skipped = tally.skipped > 0;
  const auto run_if = [](bool condition, RuleVerdict otherwise) { return condition ? kRun : otherwise; };
  switch (rule) {
    case TriggerRule::kAllSuccess: return failed ? kUpstreamFailed : run_if(!skipped, kSkip);
    case TriggerRule::kAllFailed: return run_if(!succeeded && !skipped, kSkip);
    case TriggerRule::kAllSkipped: return run_if(!succeeded && !failed, kSkip);
    case TriggerRule::kAllDoneMinOneSuccess: return skipped ? kSkip : run_if(succeeded, kUpstreamFailed);
    case TriggerRule::kNoneFailed: return run_if(!failed, kUpstreamFailed);
    case TriggerRule::kNoneFailedMinOneSuccess: return failed ? kUpstreamFailed : run_if(succeeded, kSkip);
    case TriggerRule::kNoneSkipped: return run_if(!skipped, kSkip);
    case TriggerRule::kOneSuccess: return run_if(succeeded, failed ? kUpstreamFailed : kSkip);
    case TriggerRule::kOneFailed: return run_if(failed, kSkip);
    case TriggerRule::kOneDone: return run_if(succeeded || tally.failed > 0, kSkip);
    case TriggerRule::kAllDone:
    case TriggerRule::kAlways: break;
  }
  return kRun;
}

bool may_run_early(TriggerRule rule) {
  return rule == TriggerRule::kOneSuccess || rule == TriggerRule::kOneFailed || rule == TriggerRule::kOneDone;
}

}  // namespace

std::int32_t& UpstreamTally::slot(TaskState state, bool allow_failure) {
  if (!has_ended(state)) return unfinished;
  if (state == TaskState::kSuccess) return succeeded;
  if (state == TaskState::kFailed) return allow_failure ? succeeded : failed;
  return state == TaskState::kSkipped ? skipped : blocked;
}

RuleVerdict judge_rule(TriggerRule rule, const UpstreamTally& tally) {
  const int finished = tally.succeeded + tally.failed + tally.blocked + tally.skipped;
  if (rule == TriggerRule::kAlways || finished + tally.unfinished == 0) return RuleVerdict::kRun;
  if (tally.unfinished == 0) return final_verdict(rule, tally);

  // Every rule is settled by one kind of outcome, so it is enough to let all the rest end alike.
  constexpr std::array kOutcomes{&UpstreamTally::succeeded, &UpstreamTally::failed, &UpstreamTally::blocked,
                                 &UpstreamTally::skipped};
  RuleVerdict agreed = RuleVerdict::kUndecided;
  for (const auto outcome : kOutcomes) {
    UpstreamTally ended = tally;
    ended.*outcome += tally.unfinished;
    const RuleVerdict verdict = final_verdict(rule, ended);
    if (agreed != RuleVerdict::kUndecided && verdict != agreed) return RuleVerdict::kUndecided;
    agreed = verdict;
  }
  return agreed == RuleVerdict::kRun && !may_run_early(rule) ? RuleVerdict::kUndecided : agreed;
}

}  // namespace perdure
