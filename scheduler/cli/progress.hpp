#pragma once

#include <chrono>
#include <map>
#include <string>

#include "engine/base/json.hpp"
#include "scheduler/cli/terminal.hpp"

namespace perdure {

// Shows a run's events as they come. On a terminal, the running tasks are redrawn below what has happened.
class Progress {
 public:
  explicit Progress(const Terminal& terminal) : terminal_(terminal) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void show(const Json& event);
  // Writes what has been shown since the last time, and moves the clocks on.
  void flush();

 private:
  struct Running {
    std::chrono::steady_clock::time_point since;
    std::string doing;
  };

  void show_text(std::string_view task, const Json& delta);
  std::string running_tasks();

  const Terminal& terminal_;
  std::string lines_;
  std::map<std::string, Running, std::less<>> running_;
  std::size_t finished_ = 0;
  std::size_t frame_ = 0;
};

// "06:00:01 settle  step 2 lookup_order (support) succeeded", with its newline.
std::string event_line(const Json& event, const Terminal& terminal, std::size_t bytes);

}  // namespace perdure
