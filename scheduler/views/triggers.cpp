#include "scheduler/views/triggers.hpp"

#include <fmt/core.h>

#include "engine/base/overloaded.hpp"
#include "engine/dag/triggers.hpp"

namespace perdure {

JsonArray triggers_view(const Dag& dag) {
  JsonArray views;
  for (const TriggerDef& trigger : triggers_of(dag)) {
    const std::string source =
        std::visit(Overloaded{[&](const WebhookSource& /*webhook*/) {
                                return fmt::format("/hooks/{}/{}", dag.id, trigger.name);
                              },
                              [](const RunSource& run) { return run.dag; },
                              [](const FilesSource& files) { return files.pattern; }},
                   trigger.source);
    views.emplace_back(JsonObject{{"name", trigger.name},
                                  {"kind", trigger.kind()},
                                  {"source", source},
                                  {"action", trigger.signal ? "signal" : "start"}});
  }
  return views;
}

}  // namespace perdure
