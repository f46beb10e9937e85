#include "engine/state/instance_facts.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace perdure {

std::string instance_id(const Task& group, std::string_view key) {
  return fmt::format("{}[{}]", group.id, key);
}

void find_predecessors(Task& group) {
  const Task* gone = nullptr;
  for (const Task* instance : group.instances) {
    if (instance->is_listed || !instance->has_acted) continue;
    if (gone == nullptr || instance->last_list < gone->last_list) gone = instance;
  }
  for (Task* instance : group.listed)
    instance->predecessor = gone != nullptr && instance->first_list > gone->last_list ? gone : nullptr;
}

void gather_instances(const Task& group, TaskSnapshot& ending) {
  JsonArray outputs;
  JsonArray instances;
  for (const Task* instance : group.listed) {
    const std::shared_ptr<const Json>& output = instance->history.back().output;
    outputs.push_back(output ? *output : Json());
    instances.emplace_back(JsonObject{{"item", instance->item},
                                      {"state", name_of(instance->state())},
                                      {"output", outputs.back()},
                                      {"error", json_of_failure(instance->failure)}});
  }
  if (ending.state == TaskState::kSuccess) ending.output = std::make_shared<const Json>(std::move(outputs));
  ending.instances = std::make_shared<const Json>(std::move(instances));
  ending.excused = ending.excused && std::ranges::none_of(group.instances, &Task::has_failed);
}

}  // namespace perdure
