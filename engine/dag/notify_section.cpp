#include <fmt/core.h>

#include <algorithm>

#include "engine/dag/target_section.hpp"

namespace perdure {
namespace {

std::vector<NotifyOn> read_notify_events(const DocField& field) {
  std::vector<NotifyOn> events;
  const std::vector<DocField> listed = field.one_or_more();
  if (listed.empty() && !field.is(DocKind::kMap))
    field.error_at_key("is empty; list events, like [interrupt, task_failed]");
  for (const DocField& item : listed) {
    const std::optional<NotifyOn> event = item.choice<NotifyOn>();
    if (event && std::ranges::find(events, *event) == events.end()) events.push_back(*event);
  }
  return events;
}

NotifyDef read_notify_entry(DagDraft& draft, const DocField& entry) {
  static constexpr auto kEvent = names("event");
  NotifyDef notify;
  TemplateReads reads;
  TemplateReader templates = TemplateReader(draft, reads).with_names(kEvent);
  DocSection section(entry);
  if (const auto on = section.require("on")) notify.on = read_notify_events(*on);
  if (const auto target = section.require_one_of(names("command", "shell", "http")))
    notify.target = read_target(*target, templates);
  auto* process = std::get_if<ProcessDef>(&notify.target);
  if (const auto env = section.take_if(process != nullptr, "env", "command and shell"))
    process->env = read_env(*env, templates);
  if (const auto timeout = section.take("timeout"))
    notify.timeout = timeout->timeout().value_or(notify.timeout);
  section.finish();
  if (reads.item)
    draft.problems.add(Severity::kError, *reads.item, R"("notify" has no item; read event.item)");
  return notify;
}

}  // namespace

void read_notify(DagDraft& draft, const DocField& list) {
  const std::vector<DocField> entries = list.items();
  if (entries.size() > Limits::kNotifyEntries) {
    list.error_at_key(fmt::format("has {} entries; the most is {}", entries.size(), Limits::kNotifyEntries));
    return;
  }
  for (const DocField& entry : entries) draft.dag.notify.push_back(read_notify_entry(draft, entry));
}

}  // namespace perdure
