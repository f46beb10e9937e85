#include "engine/state/task_scope.hpp"

#include <fmt/core.h>

namespace perdure {

const Json* RunScope::root(std::string_view name) const {
  if (name == "params") return &definition_.params;
  if (name == "env") return &definition_.env;
  return name == "run" ? &run_.facts : nullptr;
}

const Json* TaskScope::root(std::string_view name) const {
  if (name == "item" && task_.parent != nullptr) return &task_.item;
  return name == "args" ? arguments_ : RunScope::root(name);
}

const Json* RunScope::task_field(std::string_view task, std::string_view field) const {
  static const Json kNull;
  static const Json kNoInstances = JsonArray();
  static const JsonArray kStateNames = [] {
    JsonArray all;
    for (const std::string_view name : names_of(TaskState{})) all.emplace_back(name);
    return all;
  }();
  const auto found = run_.tasks_by_id.find(task);
  if (found == run_.tasks_by_id.end()) return nullptr;
  const TaskSnapshot& snapshot = found->second->snapshot_at(clock_);
  if (field == "output") return snapshot.output ? snapshot.output.get() : &kNull;
  if (field == "instances") return snapshot.instances ? snapshot.instances.get() : &kNoInstances;
  return field == "state" ? &kStateNames[static_cast<std::size_t>(snapshot.state)] : nullptr;
}

Error in_key(std::string_view key, const Error& error) {
  return {error.type, fmt::format("{}: {}", key, error.message)};
}

}  // namespace perdure
