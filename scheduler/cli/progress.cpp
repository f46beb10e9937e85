#include "scheduler/cli/progress.hpp"

#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "engine/records/states.hpp"
#include "scheduler/cli/console.hpp"

namespace perdure {
namespace {

constexpr std::size_t kRunningTasksShown = 8;
constexpr std::size_t kProgressLineBytes = 200;
constexpr std::string_view kEraseBelow = "\r\x1b[J";

}  // namespace

Progress::~Progress() {
  running_.clear();
  flush();
}

void Progress::show(const Json& event) {
  const std::string_view type = json_text(event, "type");
  const std::string_view task = json_text(event, "task");
  const auto state = from_name<TaskState>(json_text(event, "state"));
  if (task.empty()) return;
  if (type == "delta") return show_text(task, event);
  if (type == "task" && state == TaskState::kRunning) {
    running_[std::string(task)] = {std::chrono::steady_clock::now(), ""};
  } else if (const auto running = running_.find(task); running != running_.end() && type == "task") {
    running_.erase(running);
  } else if (running != running_.end() && type == "step_started") {
    running->second.doing = json_text(event, "message");
  }
  if (state && has_ended(*state)) ++finished_;
  const bool is_noise =
      type == "step_started" || state == TaskState::kPending || json_text(event, "message") == "queued";
  if (!is_noise) lines_ += event_line(event, terminal_, kProgressLineBytes);
}

// The task's line shows the end of it.
void Progress::show_text(std::string_view task, const Json& delta) {
  constexpr std::size_t kColumnsBeforeText = 12;
  Running& running =
      running_.try_emplace(std::string(task), Running{std::chrono::steady_clock::now()}).first->second;
  if (count_in(delta, "index") == 0 || field(delta, "reset") == true) running.doing.clear();
  running.doing += json_text(delta, "text");
  const std::size_t room =
      terminal_.columns() - std::min(terminal_.columns() / 2, task.size() + kColumnsBeforeText);
  const std::size_t size = running.doing.size();
  running.doing = std::string(page_of(running.doing, size - std::min(size, room), size).first);
}

void Progress::flush() {
  if (!terminal_.is_interactive()) {
    terminal_.write(std::exchange(lines_, {}));
    return;
  }
  terminal_.write(fmt::format("{}{}{}", kEraseBelow, std::exchange(lines_, {}), running_tasks()));
}

// Drawn with wrapping off, and the cursor is left at its top, so that whatever is written next replaces it.
std::string Progress::running_tasks() {
  if (running_.empty()) return "";
  constexpr std::string_view kSpinner = "|/-\\";
  const char spinner = kSpinner[frame_++ % kSpinner.size()];
  const auto now = std::chrono::steady_clock::now();
  std::string block = "\n";
  std::size_t rows = 1;
  for (const auto& [task, running] : running_) {
    if (rows > kRunningTasksShown) break;
    block += fmt::format("{} {}  {}s  {}\n", terminal_.paint("running", std::string(1, spinner)),
                         one_line(task, 60), (now - running.since) / std::chrono::seconds(1),
                         one_line(running.doing, terminal_.columns()));
    ++rows;
  }
  return fmt::format("\x1b[?7l{}  {} running, {} finished\x1b[?7h\r\x1b[{}A", block, running_.size(),
                     finished_, rows);
}

std::string event_line(const Json& event, const Terminal& terminal, std::size_t bytes) {
  const std::string_view time = json_text(event, "time");
  const std::string_view clock =
      time.substr(std::min(time.size(), time.find('T') + 1), std::string_view("00:00:00").size());
  return fmt::format("{} {}  {}\n", clock, one_line(json_text(event, "task"), Limits::kNameBytes),
                     terminal.paint(json_text(event, "state"), one_line(json_text(event, "message"), bytes)));
}

}  // namespace perdure
