#include "engine/state/wait_text.hpp"

#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "engine/calls/render_wait.hpp"

namespace perdure {

std::string describe(const EventWait& wait) {
  const WaitBegan& began = wait.began;
  if (began.target.as<SleepWait>() != nullptr) return "sleeps until " + format_timestamp(*began.deadline);
  const std::string until = began.deadline ? ", until " + format_timestamp(*began.deadline) : "";
  if (const auto* signal = began.target.as<SignalWait>()) return "waits for " + describe(*signal) + until;
  if (!began.target.as<ChildWait>()->undoes.empty() && wait.reason.empty())
    return fmt::format("waits for run {} to be undone", began.child);
  if (wait.phase == WaitPhase::kEnding) return fmt::format("waits for run {} to stop", began.child);
  return fmt::format("waits for run {}{}", began.child,
                     wait.reason.empty() ? until : ", where " + wait.reason);
}

std::string describe_waits(const Run& run, const Task& task) {
  if (task.has_open_interrupts())
    return "waits for a person: " + interrupt_id(run.id, task.open_interrupts().front());
  if (task.waits_for(WaitKind::kSession))
    return "waits for its turn in the session " + to_json(Json(abbreviate(task.session->key, 100)));
  const std::vector<std::uint32_t> waits = task.open_event_waits();
  if (waits.empty() && task.is_undo() && task.state() == TaskState::kWaiting)
    return "waits for the run's unknown outcomes to be settled";
  return waits.empty() ? "" : describe(run.event_wait(waits.front()));
}

std::string describe_checks(const Task& task) {
  const auto checks = task.pending_checks();
  if (checks.empty()) return "";
  const std::string next =
      task.state() == TaskState::kUpForRetry ? ", next at " + format_timestamp(*task.timer().deadline) : "";
  return fmt::format("checks whether {} ran{}", request_label(checks.front()->question), next);
}

std::string describe_waits(const Run& run) {
  if (!run.ending && run.unfinished_tasks == 0) return "waits for its child runs to stop";
  const std::size_t all = run.open_interrupts + run.open_event_waits + run.session_waits;
  for (const Task& task : run.tasks) {
    if (const std::string text = describe_waits(run, task); !text.empty())
      return fmt::format("{} {}{}", task.id, text, all > 1 ? fmt::format(" (one of {} waits)", all) : "");
  }
  return "";
}

}  // namespace perdure
