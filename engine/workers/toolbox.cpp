#include "engine/workers/toolbox.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/dag/ids.hpp"
#include "engine/workers/discovery.hpp"

namespace perdure {
namespace {

const ToolDef& agent_as_tool() {
  static const ToolDef kTool = [] {
    ToolDef tool;
    tool.parameters = *parse_json(
        R"({"type":"object","properties":{"input":{"type":"string","description":"The request for this agent."}},)"
        R"("required":["input"],"additionalProperties":false})");
    tool.schema = *Schema::compile(tool.parameters);
    return tool;
  }();
  return kTool;
}

void apply_hints(ToolDef& tool, const Json& listing) {
  const Json* hints = json_member(listing, "annotations");
  const auto says = [&](std::string_view hint) {
    const Json* value = hints != nullptr ? json_member(*hints, hint) : nullptr;
    return value != nullptr && *value == true;
  };
  if (!tool.declares_effect) {
    tool.effect = says("idempotentHint") ? ToolEffect::kIdempotent : ToolEffect::kOnce;
    // A key says that the tool acts, whatever its server claims.
    if (says("readOnlyHint") && !tool.key) tool.effect = ToolEffect::kRead;
  }
  // The hint is that equal arguments add nothing, which is more than `effect: idempotent` says of a resend.
  if (says("idempotentHint") && tool.effect != ToolEffect::kOnce && !tool.repeat)
    tool.repeat = Repeat::kAllow;
}

ToolDef discovered_tool(const ToolDef& server, const Json& listing) {
  const std::string_view name = json_text(listing, "name");
  const ToolDef& rules = *rules_for(server, name);
  ToolDef tool = rules;
  tool.mcp = nullptr;
  tool.name = name;
  tool.folder = server.folder;
  if (&rules == &server || tool.description.empty()) tool.description = json_text(listing, "description");
  if (server.mcp->trust_hints) apply_hints(tool, listing);
  const Json* schema = json_member(listing, "inputSchema");
  JsonObject parameters = schema != nullptr && schema->is_object() ? schema->get_object() : JsonObject();
  parameters.emplace("type", "object");  // Providers demand both.
  parameters.emplace("properties", JsonObject());
  tool.parameters = std::move(parameters);
  tool.schema = Schema::compile_what_is_known(tool.parameters);
  return tool;
}

}  // namespace

Toolbox::Toolbox(const Task& task, const AgentDef& agent) : agent_(agent) {
  const Dag& dag = task.dag();
  for (const std::string& name : agent.tools) {
    const auto tool = dag.tools.find(name);
    if (tool == dag.tools.end()) {
      tools_.push_back({name, &agent_as_tool(), &dag.agents.at(name)});
    } else if (!tool->second.mcp) {
      tools_.push_back({name, &tool->second});
    } else {
      JsonArray listed = discovered_tools(*task.steps, name);
      // A server that lists them in another order after a clear should cost no answer.
      std::sort(listed.begin(), listed.end(), [](const Json& one, const Json& other) {
        return json_text(one, "name") < json_text(other, "name");
      });
      for (Json& listing : listed) {
        if (rules_for(tool->second, json_text(listing, "name")) == nullptr) continue;
        const ToolDef& def = discovered_.emplace_back(discovered_tool(tool->second, listing));
        tools_.push_back({acceptable_tool_name(def.name), &def, nullptr, name, std::move(listing)});
      }
    }
  }
  if (!discovered_.empty()) name_discovered_tools();
}

// A name that several tools have goes to none of the discovered ones: each gets its server's name before it.
void Toolbox::name_discovered_tools() {
  ByName<std::size_t> uses;
  ByName<unsigned> numbers;
  for (const OfferedTool& tool : tools_) ++uses[tool.name];
  for (OfferedTool& tool : tools_) {
    if (tool.server.empty() || uses[tool.name] == 1) continue;
    const std::string stem = acceptable_tool_name(tool.server + "_" + tool.def->name);
    tool.name = stem;
    for (unsigned& number = numbers.emplace(stem, 2).first->second; !uses.emplace(tool.name, 2).second;
         ++number) {
      const std::string suffix = fmt::format("_{}", number);
      tool.name = stem.substr(0, Limits::kToolNameBytes - suffix.size()) + suffix;
    }
  }
}

const OfferedTool* Toolbox::find(std::string_view name) const {
  const auto found = std::ranges::find(tools_, name, &OfferedTool::name);
  return found == tools_.end() ? nullptr : &*found;
}

std::vector<ToolOffer> Toolbox::offers() const {
  std::vector<ToolOffer> all;
  all.reserve(tools_.size());
  for (const OfferedTool& tool : tools_)
    all.push_back({tool.name, tool.inner != nullptr ? tool.inner->description : tool.def->description,
                   tool.def->parameters});
  return all;
}

}  // namespace perdure
