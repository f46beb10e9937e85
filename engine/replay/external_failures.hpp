#pragma once

// A step that failed without acting is free to run again. But a program may catch the error and go another
// way: it pays by bank transfer when the card is declined. If it is then started again and the card works,
// both have paid. So for a step that a program began by itself:
//
//   The process is started again               Its failed step, which it had gone on from
//   after a wait, an approval, a stop or a     replays its error. The failures of a loop replay in turn
//   crash
//   after it has failed itself                 runs again. If an effect of another tool has followed the
//                                              failure, the effect that takes the other way needs approval

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/replay/external_paths.hpp"

namespace perdure {

// For one incarnation of the process. The log outlives it.
class ExternalFailures {
 public:
  explicit ExternalFailures(const StepLog& log);

  // The next failure to replay at the path, or null. Its step has the error as its result.
  const Step* take_next(const StepPath& path);
  // Why an effect at the path needs approval, if it does.
  std::optional<std::string> doubt_about(const StepPath& path, const ExternalPaths& paths) const;

 private:
  struct Fallback {
    const Step* failure = nullptr;
    const Step* effect = nullptr;
  };

  const StepLog& log_;
  std::map<StepPath, std::deque<const Step*>> replays_;
  std::map<StepPath, Fallback> after_effects_;
  std::vector<Fallback> after_reads_;
};

}  // namespace perdure
