#pragma once
// What a fork's sources have recorded of one task. A fork's conversation may take another course than its
// source's, so a path is not enough to find a step. Steps are found by what they asked, and each is given
// out once: a second equal call gets the source's second result, or none.

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "engine/replay/protocol.hpp"
#include "engine/state/run.hpp"

namespace perdure {

struct RecordedTask {
  std::shared_ptr<const Run> run;
  const Task* task = nullptr;  // In `run`.
  std::shared_ptr<const StepLog> steps;
};

// What a source has at one path. It has at least one of the two steps.
struct RecordedStep {
  const RecordedTask* source = nullptr;
  const Step* step = nullptr;
  const Step* approval = nullptr;  // One that a person has answered.
};

// Whether or not it has been superseded.
inline bool has_result(const Step& step) {
  return step.end.outcome == StepOutcome::kSucceeded || step.end.outcome == StepOutcome::kErrored;
}

// The current steps, and those that would be if their calls had not been undone.
std::map<StepLog::Slot, StepNumber> steps_as_taken(const StepLog& log);

// How the task stands, or stood before it was undone.
const TaskSnapshot& ending_as_taken(const Task& task);

// Names the step that first had the result, since a source may itself have copied it.
StandIn copy_of(const RecordedTask& source, const Step& step);

// Where the call or discovery goes, as far as its arguments do not say. Null if they say all.
Json destination_of(const Run& run, const Task& task, const StepBegan& step, const Json& arguments);

// The arguments of a call that has not been begun.
Json arguments_asked(const StepLog& log, const StepBegan& call);

// It serves one attempt.
class Recording {
 public:
  // Sees each request, perhaps more than once.
  using Watcher = std::function<void(const StepRequest&)>;
  using Test = std::function<bool(const RecordedStep&)>;

  Recording() = default;
  // `sources` are in the order of the fork's, less those that lack the task. With a watcher the fork is
  // *offline*: nothing at all may leave it.
  Recording(std::vector<RecordedTask> sources, const ForkOrigin& fork, Watcher watcher = {});
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() = default;

  bool is_offline() const { return watcher_ != nullptr; }
  void show(const StepRequest& request) const {
    if (watcher_) watcher_(request);
  }

  // A step that asked what the request asks and passes the test, and that the fork's journal, `own`, has no
  // copy of. One at the request's path comes first, and otherwise the nearest source's earliest. Or null.
  const RecordedStep* find(const StepLog& own, const StepRequest& request, const Test& test);
  // The nearest source's answer at this path, or null.
  const Step* answer_at(const StepPath& turn) const;
  // The child runs that the sources started with this call, or failing that with this tool at this path.
  std::vector<std::string> children_like(const StepBegan& call) const;
  // The first answer or result of the built-in workers that `own` has no copy of, or null.
  const Step* first_unused(const StepLog& own);

 private:
  struct Equals {
    std::vector<RecordedStep> all;
    std::multimap<StepPath, std::size_t> by_path;
    std::size_t first_free = 0;
  };

  void index(const RecordedTask& source, StepNumber first_withheld_answer);
  void add(const RecordedStep& recorded);
  void note_copies(const StepLog& own);
  // The fork's step that has used this one up, or null.
  const Step* user_of(const StepLog& own, const RecordedTask& source, const Step* step) const;

  std::vector<RecordedTask> sources_;
  Watcher watcher_;
  ByName<Equals> equals_;
  std::map<std::pair<std::string, StepNumber>, StepNumber> copies_;  // The latest, by what they are of.
  StepNumber noted_ = 0;
};

}  // namespace perdure
