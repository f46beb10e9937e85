#include "engine/state/wait_text.hpp"

#include <fmt/core.h>

#include "engine/calls/render_wait.hpp"

namespace perdure {

std::string describe(const EventWait& wait) {
  const WaitBegan& began = wait.began;
  if (began.target.as<SleepWait>() != nullptr) return "sleeps until " + format_timestamp(*began.deadline);
  const std::string until = began.deadline ? ", until " + format_timestamp(*began.deadline) : "";
  if (const auto* signal = began.target.as<SignalWait>()) return "waits for " + describe(*signal) + until;
  if (wait.phase == WaitPhase::kEnding) return fmt::format("waits for run {} to stop", began.child);
  return fmt::format("waits for run {}{}", began.child,
                     wait.reason.empty() ? until : ", where " + wait.reason);
}

std::string describe_waits(const Run& run, const Task& task) {
  if (task.has_open_interrupts())
    return "waits for a person: " + interrupt_id(run.id, task.open_interrupts().front());
  const std::vector<std::uint32_t> waits = task.open_event_waits();
  return waits.empty() ? "" : describe(run.event_wait(waits.front()));
}

std::string describe_waits(const Run& run) {
  if (!run.ending && run.unfinished_tasks == 0) return "waits for its child runs to stop";
  const std::size_t all = run.open_interrupts + run.open_event_waits;
  for (const Task& task : run.tasks) {
    if (const std::string text = describe_waits(run, task); !text.empty())
      return fmt::format("{} {}{}", task.id, text, all > 1 ? fmt::format(" (one of {} waits)", all) : "");
  }
  return "";
}

}  // namespace perdure
