#include "engine/replay/external_pause.hpp"

#include <algorithm>

#include "engine/replay/approval.hpp"
#include "engine/replay/waits.hpp"

namespace perdure {
namespace {

bool is_awaited(const Run& run, const Task& task, const StepPath& path) {
  const Step* step = task.steps->current(path, StepKind::kTool);
  return is_being_asked(run, task, path) || (step != nullptr && is_waiting(run, task, *step));
}

}  // namespace

void ExternalPause::note_wait(const Run& run, const Task& task, const StepPath& path) {
  if (is_awaited(run, task, path)) {
    questions_.insert(path);
  } else if (!task.attempt->is_stopping()) {
    blocked_.insert(path);
  }
}

void ExternalPause::note_admitted(const StepPath& path) {
  questions_.erase(path);
  blocked_.erase(path);
}

bool ExternalPause::bars(const StepPath& path, bool is_new_work) const {
  if ((questions_.empty() && blocked_.empty()) || questions_.contains(path)) return false;
  return is_new_work || std::ranges::any_of(questions_, [&](const StepPath& question) {
           return path.follows_from(question);
         });
}

bool ExternalPause::is_unanswered(const Run& run, const Task& task) const {
  return !questions_.empty() &&
         std::ranges::all_of(questions_, [&](const StepPath& path) { return is_awaited(run, task, path); });
}

}  // namespace perdure
