#include "scheduler/views/waits.hpp"

#include "scheduler/views/json_values.hpp"

namespace perdure {
namespace {

JsonObject wait_view(const EventWait& wait) {
  const WaitBegan& began = wait.began;
  JsonObject view{{"kind", "sleep"},
                  {"step", began.step},
                  {"since", format_timestamp(wait.began_at)},
                  {"until", json_of_time(began.deadline)}};
  if (const auto* signal = began.target.as<SignalWait>()) {
    view["kind"] = began.target.is_callback ? "callback" : "signal";
    view["signal"] = signal->name;
    view["key"] = signal->key;
  } else if (const auto* child = began.target.as<ChildWait>()) {
    view["kind"] = "child";
    view["dag"] = child->dag;
    view["run_id"] = began.child;
  }
  return view;
}

}  // namespace

void add_waits(JsonObject& task_view, const Run& run, const Task& task) {
  JsonArray waits;
  for (const std::uint32_t number : task.open_event_waits())
    waits.emplace_back(wait_view(run.event_wait(number)));
  if (!waits.empty()) task_view["waits"] = std::move(waits);
  if (!task.children.empty()) task_view["children"] = JsonArray(task.children.begin(), task.children.end());
}

}  // namespace perdure
