#include "scheduler/host/daemon_log.hpp"

#include <spdlog/async_logger.h>
#include <spdlog/details/thread_pool.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "operators/wall_clock.hpp"
#include "scheduler/views/events.hpp"

namespace perdure {
namespace {

constexpr std::size_t kQueuedLogLines = 2048;

std::optional<LogLevel> level_of(const Record& record) {
  const auto* state = std::get_if<StateRecord>(&record.body);
  if (state == nullptr) return std::nullopt;
  if (const auto* ended = std::get_if<RunEnded>(state)) {
    return ended->state == RunState::kFailed ? LogLevel::kError : LogLevel::kInfo;
  }
  const auto* ended = std::get_if<TaskEnded>(state);
  if (ended != nullptr && ended->state == TaskState::kFailed) return LogLevel::kError;
  if (std::holds_alternative<RetryScheduled>(*state) || std::holds_alternative<InterruptRaised>(*state)) {
    return LogLevel::kWarning;
  }
  const bool is_told = record.task == kWholeRun || !record.actor.empty();
  return is_told ? std::optional(LogLevel::kInfo) : std::nullopt;
}

}  // namespace

struct DaemonLog::Sink {
  std::shared_ptr<spdlog::details::thread_pool> thread =
      std::make_shared<spdlog::details::thread_pool>(kQueuedLogLines, 1);
  std::shared_ptr<spdlog::async_logger> logger =
      std::make_shared<spdlog::async_logger>("perdure", std::make_shared<spdlog::sinks::stderr_sink_mt>(),
                                             thread, spdlog::async_overflow_policy::overrun_oldest);
};

DaemonLog::DaemonLog(LogFormat format) : format_(format), sink_(std::make_unique<Sink>()) {
  sink_->logger->set_pattern("%v");
}

// The thread writes what is queued and ends, before the logger goes.
DaemonLog::~DaemonLog() { sink_->thread.reset(); }

std::string DaemonLog::line(LogLevel level, std::string_view event, std::string_view message,
                            const JsonObject& fields) const {
  const std::string time = format_timestamp(wall_clock_now());
  if (format_ == LogFormat::kJson) {
    JsonObject entry{{"time", time}, {"level", name_of(level)}, {"event", event}, {"message", message}};
    entry.insert(fields.begin(), fields.end());
    return to_json(entry);
  }
  std::string text = fmt::format("{} {:<7} {}", time, name_of(level), event);
  for (const std::string_view key : {"run_id", "task"}) {
    if (const Json* value = fields.if_contains(key)) text += " " + json_to_text(*value);
  }
  text.append(": ").append(message);
  std::ranges::replace(text, '\n', ' ');
  return printable(text);
}

void DaemonLog::write(LogLevel level, std::string_view event, std::string_view message,
                      const JsonObject& fields) const {
  sink_->logger->log(spdlog::level::info, spdlog::string_view_t(line(level, event, message, fields)));
}

void DaemonLog::write_last(std::string_view event, std::string_view message) const {
  std::fputs((line(LogLevel::kError, event, message, {}) + '\n').c_str(), stderr);
}

std::function<void()> DaemonLog::on_decided(const Run& run, std::span<const Record> records,
                                            std::uint64_t sequence) {
  std::vector<std::pair<LogLevel, Json>> events;
  for (std::size_t i = 0; i < records.size(); ++i) {
    const std::optional<LogLevel> level = level_of(records[i]);
    if (auto event = level ? event_view(run, records[i], sequence + i) : std::nullopt)
      events.emplace_back(*level, *std::move(event));
  }
  if (events.empty()) return {};
  return [this, events = std::move(events)] {
    for (const auto& [level, event] : events) {
      JsonObject fields = event.get_object();
      fields.erase("type");
      write(level, json_text(event, "type"), json_text(event, "message"), fields);
    }
  };
}

}  // namespace perdure
