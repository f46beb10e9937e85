#include "scheduler/api/event_hub.hpp"

#include <algorithm>

#include "scheduler/views/events.hpp"

namespace perdure {

bool EventFilter::passes(std::string_view type, std::string_view of_run, std::string_view of_task) const {
  const bool is_named = std::ranges::count(types, type) > 0;
  if (!types.empty() && !is_named) return false;
  if (type == "dags") return is_named || !run;
  if ((run && *run != of_run) || (task && !of_task.empty() && *task != of_task)) return false;
  return type != "output" || task || (run && is_named);
}

void EventHub::subscribe(EventFilter filter, Responder& responder) {
  const auto listener = listeners_.insert(listeners_.end(), {std::move(filter), nullptr});
  listener->stream = responder.open_stream([this, listener] { listeners_.erase(listener); });
}

void EventHub::end_streams_of(std::string_view token) const {
  for (const Listener& listener : listeners_) {
    if (listener.filter.token == token) listener.stream->close();
  }
}

std::function<void()> EventHub::on_decided(const Run& run, std::span<const Record> records,
                                           std::uint64_t sequence) {
  if (!is_heard(run)) return {};
  JsonArray events;
  for (const Record& record : records) {
    if (auto event = event_view(run, record, sequence++)) events.emplace_back(*std::move(event));
  }
  return [this, events = std::move(events)] {
    for (const Json& event : events) publish(event);
  };
}

void EventHub::on_released(const Run& run) {
  if (!is_heard(run)) return;
  publish(JsonObject{
      {"type", "released"}, {"run_id", run.id}, {"dag", run.origin.dag}, {"state", name_of(run.state())}});
}

bool EventHub::is_heard(const Run& run) const {
  return std::ranges::any_of(listeners_, [&](const Listener& listener) {
    return !listener.filter.run || *listener.filter.run == run.id;
  });
}

void EventHub::publish(const Json& event) const {
  const std::string_view type = json_text(event, "type");
  const std::string_view task = json_text(event, "task");
  std::string text;
  for (const auto& [filter, stream] : listeners_) {
    if (!filter.passes(type, json_text(event, "run_id"), task)) continue;
    if (text.empty()) text = to_json(event);
    stream->send(type, text);
  }
}

}  // namespace perdure
