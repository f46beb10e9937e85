#include "scheduler/services/notify/run_event.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "engine/replay/stopping.hpp"
#include "scheduler/views/links.hpp"
#include "scheduler/views/status.hpp"
#include "scheduler/views/undo.hpp"

namespace perdure {
namespace {

constexpr std::size_t kQuotedBytes = 300;

// Whether this failure is news, and is not told better by another task's.
bool is_news(const Task& task, const TaskEnded& ended) {
  if (ended.state != TaskState::kFailed) return false;
  if (ended.marked) return task.parent == nullptr || !task.parent->marked;
  if (ended.failure && ended.failure->type == errors::kInstancesFailed) return false;
  // A failed task is ended once more when its error has to name fewer open questions.
  const auto& history = task.history;
  return task.state() != TaskState::kFailed || history[history.size() - 2].state != TaskState::kFailed;
}

std::optional<NotifyOn> event_type_of(const Run& run, const Record& record) {
  const auto* state = std::get_if<StateRecord>(&record.body);
  if (std::get_if<InterruptRaised>(state) != nullptr) return NotifyOn::kInterrupt;
  if (std::get_if<TaskEnded>(state) != nullptr && run.task(record.task).is_undo()) return NotifyOn::kUndo;
  if (const auto* task = std::get_if<TaskEnded>(state);
      task != nullptr && is_news(run.task(record.task), *task))
    return NotifyOn::kTaskFailed;
  const auto* ended = std::get_if<RunEnded>(state);
  if (ended == nullptr || ended->is_repeat || ended->state == RunState::kCancelled) return std::nullopt;
  return ended->state == RunState::kFailed ? NotifyOn::kRunFailed : NotifyOn::kRunSuccess;
}

std::string run_label(const Run& run) { return fmt::format("run {} of {}", run.id, run.origin.dag); }

std::string with_cause(const std::optional<Failure>& failure) {
  return failure ? fmt::format(" with {}: {}", failure->type, abbreviate(failure->message, kQuotedBytes))
                 : "";
}

// Models and tools wrote parts of it. On one line, they cannot pass for a further message.
std::string as_one_line(std::string text) {
  std::ranges::replace_if(text, [](char c) { return c == '\n' || c == '\t'; }, ' ');
  return printable(text);
}

std::string describe_interrupt(const Run& run, const Interrupt& interrupt, JsonObject& event) {
  event["interrupt"] = interrupt_view(run, interrupt);
  const InterruptRaised& request = interrupt.request;
  const auto describe = [&](std::string_view what, std::string_view remedy) {
    return fmt::format("In {}, {} {} {}; {} {}", run_label(run), request_label(request), what,
                       abbreviate(to_json(request.arguments), kQuotedBytes), remedy,
                       interrupt_id(run.id, interrupt.number));
  };
  switch (request.kind) {
    case InterruptKind::kApproval:
    case InterruptKind::kGuardrail: return describe("needs approval for", "approve or reject");
    case InterruptKind::kQuestion:
      return fmt::format("In {}, {} asks {}; answer {}", run_label(run), request_label(request),
                         to_json(Json(abbreviate(request.reason, kQuotedBytes))),
                         interrupt_id(run.id, interrupt.number));
    case InterruptKind::kOutcomeUnknown: break;
  }
  return describe("may or may not have run with", "resolve");
}

std::string describe_task_failure(const Run& run, const Record& record, JsonObject& event) {
  const auto& ended = std::get<TaskEnded>(std::get<StateRecord>(record.body));
  event["error"] = json_of_failure(ended.failure);
  return fmt::format("In {}, task {} failed{}", run_label(run), run.task(record.task).id,
                     with_cause(ended.failure));
}

std::string describe_run_failure(const Run& run, JsonObject& event) {
  const auto failed = std::ranges::find_if(run.tasks, [](const Task& task) {
    return task.state() == TaskState::kFailed && task.has_failed() && !task.is_undo();
  });
  const std::optional<StopCause> stop = run.stop_cause();
  const bool is_tasks_fault = !stop && failed != run.tasks.end();
  std::optional<Failure> failure = run.output_failure;
  if (stop) failure = permanent({errors::kTimeout, stop_reason(*stop)});
  if (is_tasks_fault) failure = failed->failure;
  event["error"] = json_of_failure(failure);
  return fmt::format("Run {} of {} failed{}{}{}", run.id, run.origin.dag,
                     is_tasks_fault ? " in task " + failed->id : "", with_cause(failure),
                     run.undo ? fmt::format(" ({})", describe_undo(run)) : "");
}

std::string link_for(const Run& run, const Record& record, const Interrupt* interrupt,
                     std::string_view page_url) {
  if (interrupt != nullptr) return link_to_view(page_url, {"inbox", interrupt_id(run.id, interrupt->number)});
  if (record.task == kWholeRun) return link_to_view(page_url, {"runs", run.id});
  return link_to_view(page_url, {"runs", run.id, "tasks", run.task(record.task).id});
}

// `interrupt` is the one that the record raised, if it did.
JsonObject members_of(const Run& run, const Record& record, NotifyOn type, const Interrupt* interrupt,
                      std::string_view page_url) {
  JsonObject event;
  for (const std::string_view member : kEventMembers) event[member] = nullptr;
  event["type"] = name_of(type);
  event["time"] = format_timestamp(record.time);
  event["dag"] = run.origin.dag;
  event["run_id"] = run.id;
  if (record.task != kWholeRun) {
    event["task"] = run.task(record.task).id;
    event["item"] = run.task(record.task).item;
  }
  if (run.undo) event["undo"] = undo_view(run);
  std::string message;
  switch (type) {
    case NotifyOn::kInterrupt: message = describe_interrupt(run, *interrupt, event); break;
    case NotifyOn::kTaskFailed: message = describe_task_failure(run, record, event); break;
    case NotifyOn::kRunFailed: message = describe_run_failure(run, event); break;
    case NotifyOn::kUndo: message = fmt::format("In {}: {}", run_label(run), describe_undo(run)); break;
    case NotifyOn::kRunSuccess:
      message = fmt::format("Run {} of {} succeeded", run.id, run.origin.dag);
      break;
  }
  if (!page_url.empty()) {
    const std::string url = link_for(run, record, interrupt, page_url);
    event["url"] = url;
    message += " - " + url;
  }
  event["message"] = as_one_line(std::move(message));
  return event;
}

}  // namespace

std::vector<RunEvent> events_to_notify(const Run& run, std::span<const Record> records,
                                       std::uint64_t sequence, std::string_view page_url) {
  std::vector<RunEvent> events;
  if (run.origin.fork || run.definitions.empty() || run.definitions.back().dag->notify.empty()) return events;
  const std::vector<NotifyDef>& entries = run.definitions.back().dag->notify;
  // Backwards, because the interrupts that these records raised are the run's last.
  auto raised = run.interrupts.end();
  for (std::size_t i = records.size(); i-- > 0;) {
    const std::optional<NotifyOn> type = event_type_of(run, records[i]);
    if (!type) continue;
    const Interrupt* interrupt = type == NotifyOn::kInterrupt ? &*--raised : nullptr;
    if (interrupt != nullptr && interrupt->closing) continue;
    const auto wants = [&](const NotifyDef& entry) { return std::ranges::count(entry.on, *type) > 0; };
    if (std::ranges::any_of(entries, wants))
      events.push_back({*type, sequence + i, members_of(run, records[i], *type, interrupt, page_url)});
  }
  std::ranges::reverse(events);
  return events;
}

}  // namespace perdure
