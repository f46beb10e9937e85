#include "engine/replay/external_pause.hpp"

#include <algorithm>

#include "engine/replay/approval.hpp"

namespace perdure {

void ExternalPause::note_wait(const Run& run, const Task& task, const StepPath& path) {
  if (is_being_asked(run, task, path)) {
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
  return !questions_.empty() && std::ranges::all_of(questions_, [&](const StepPath& path) {
    return is_being_asked(run, task, path);
  });
}

}  // namespace perdure
