#pragma once

#include <memory>
#include <string_view>

#include "scheduler/runtime/runtime.hpp"

namespace perdure {

enum class LogFormat : std::uint8_t { kText, kJson };
constexpr auto names_of(LogFormat) { return names("text", "json"); }

enum class LogLevel : std::uint8_t { kInfo, kWarning, kError };
constexpr auto names_of(LogLevel) { return names("info", "warning", "error"); }

// The daemon's own log, a line an event on standard error. A slow reader costs old lines, never a run's time.
// As an observer it tells of runs, interrupts, failures and what people changed, but not of every step.
class DaemonLog final : public RunObserver {
 public:
  explicit DaemonLog(LogFormat format);
  DaemonLog(const DaemonLog&) = delete;
  DaemonLog& operator=(const DaemonLog&) = delete;
  // Writes what is still queued.
  ~DaemonLog() override;

  // Any thread may write.
  void write(LogLevel level, std::string_view event, std::string_view message,
             const JsonObject& fields = {}) const;
  // Past the queue, for a process that is about to exit.
  void write_last(std::string_view event, std::string_view message) const;

  std::function<void()> on_decided(const Run& run, std::span<const Record> records,
                                   std::uint64_t sequence) override;

 private:
  struct Sink;
  std::string line(LogLevel level, std::string_view event, std::string_view message,
                   const JsonObject& fields) const;

  LogFormat format_;
  std::unique_ptr<Sink> sink_;
};

}  // namespace perdure
