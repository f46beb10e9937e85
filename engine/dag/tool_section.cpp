#include <fmt/core.h>

#include <algorithm>

#include "engine/dag/scalar.hpp"
#include "engine/dag/schema_field.hpp"
#include "engine/dag/target_section.hpp"

namespace perdure {
namespace {

void read_tool_parameters(const DocField& field, ToolDef& tool) {
  if (field.is(DocKind::kNull)) return;
  tool.parameters = field.value();
  if (json_text(tool.parameters, "type") != "object") {
    field.error(
        "must be the JSON Schema of an object, like {type: object, properties: {order: {type: string}}}");
    return;
  }
  tool.schema = read_schema(field);
}

std::optional<Expression> read_tool_approval(const DocField& field, TemplateReader& templates) {
  const std::string& word = field.node().text;
  if (word == "never" || spelt_boolean(word) == false) return std::nullopt;
  if (word == "always") return *Expression::parse("true");
  if (!word.empty() && word.find_first_of(" .([{<>=") == std::string::npos && !spelt_boolean(word)) {
    const std::string nearest = field.problems().suggest(word, names("never", "always"));
    field.error("must be never, always, or a condition like args.amount > 100" + nearest);
    return std::nullopt;
  }
  return templates.condition(field);
}

Template read_tool_key(const DocField& field, TemplateReader& templates) {
  const std::size_t errors_before = field.problems().errors();
  Template key = templates.text(field, SecretUse::kRefused);
  if (field.problems().errors() == errors_before && key.references().empty())
    field.error(R"(must read a value, like "{{ args.order }}", or the tool could only ever act once)");
  return key;
}

// What a tool of any kind may say of its calls. What it leaves out stays as it is.
void read_call_rules(DocSection& section, TemplateReader& templates, ToolDef& tool) {
  if (const auto effect = section.take("effect")) {
    tool.effect = effect->choice<ToolEffect>().value_or(tool.effect);
    tool.declares_effect = true;
  }
  if (const auto approval = section.take("approval"))
    tool.approval = read_tool_approval(*approval, templates);
  if (const auto timeout = section.take("timeout")) tool.timeout = timeout->timeout().value_or(tool.timeout);
  if (const auto on_error = section.take("on_error"))
    tool.on_error = on_error->choice<OnError>().value_or(tool.on_error);
  if (const auto repeat = section.take("repeat")) tool.repeat = repeat->choice<Repeat>();
  if (const auto parallel = section.take("parallel")) tool.parallel = parallel->boolean() == true;
}

void read_key_rule(DocSection& section, TemplateReader& templates, ToolDef& tool) {
  if (const auto key =
          section.take_if(tool.effect != ToolEffect::kRead, "key", "tools that are not `effect: read`"))
    tool.key = read_tool_key(*key, templates);
}

std::vector<ToolDef> read_allowed_tools(const DocField& field, TemplateReader& templates,
                                        const ToolDef& server) {
  std::vector<ToolDef> allowed;
  const bool has_rules = field.is(DocKind::kMap);
  const std::vector<DocField> entries = has_rules ? field.members() : field.one_or_more();
  if (entries.empty() || entries.size() > Limits::kToolsPerServer) {
    field.error_at_key(
        fmt::format("must name 1 to {} tools; leave it out to allow them all", Limits::kToolsPerServer));
    return allowed;
  }
  for (const DocField& entry : entries) {
    ToolDef& tool = allowed.emplace_back(server);
    tool.name = has_rules ? entry.name() : entry.text().value_or("");
    tool.description.clear();
    if (!has_rules || entry.is(DocKind::kNull)) continue;
    DocSection section(entry);
    tool.description = section.description();
    read_call_rules(section, templates, tool);
    read_key_rule(section, templates, tool);
    section.finish();
  }
  return allowed;
}

// The server's own command or URL sees no `args`, since it serves every call.
void read_mcp_server(DagDraft& draft, const DocField& field, DocSection& outer, ToolDef& tool) {
  tool.parameters = JsonObject{{"type", "object"}};
  TemplateReads& reads = draft.tool_and_agent_reads[tool.name];
  TemplateReader fixed(draft, reads);
  TemplateReader per_call(draft, reads, &tool.parameters);
  DocSection section(field);
  const auto place = section.require_one_of(names("command", "url"));
  const bool is_url = place && place->name() == "url";
  if (place) tool.target = is_url ? HttpDef{"POST", read_url(*place, fixed)} : read_target(*place, fixed);
  if (const auto headers = section.take_if(is_url, "headers", R"(a server with a "url")"))
    std::get<HttpDef>(tool.target).headers = read_headers(*headers, fixed);
  // Other programs' files have it beside the command, and Perdure's other tools beside their `command`.
  for (DocSection* holder : {&outer, &section}) {
    if (const auto env = holder->take_if(!is_url, "env", R"(a server with a "command")"))
      std::ranges::move(read_env(*env, fixed), std::back_inserter(std::get<ProcessDef>(tool.target).env));
  }
  read_call_rules(outer, per_call, tool);
  outer.take_if(false, "key", R"(single tools; put it under "mcp", in "tools")");
  outer.take_if(false, "parameters", "tools that are not MCP servers, which describe their own");
  auto server = std::make_shared<McpServerDef>();
  if (const auto trust = section.take("trust_hints")) server->trust_hints = trust->boolean() == true;
  if (const auto tools = section.take("tools")) server->allowed = read_allowed_tools(*tools, per_call, tool);
  section.finish();
  tool.mcp = std::move(server);
}

void read_own_tool(DagDraft& draft, const std::optional<DocField>& target, DocSection& section,
                   ToolDef& tool) {
  tool.parameters = JsonObject{{"type", "object"}, {"properties", JsonObject()}};
  if (const auto parameters = section.take("parameters")) read_tool_parameters(*parameters, tool);
  TemplateReader templates(draft, draft.tool_and_agent_reads[tool.name], &tool.parameters);
  if (draft.is_code) tool.target = CodeDef{tool.name};
  if (target) tool.target = read_target(*target, templates);
  auto* process = std::get_if<ProcessDef>(&tool.target);
  if (const auto env = section.take_if(process != nullptr, "env", "command and shell tools"))
    process->env = read_env(*env, templates);
  read_success_status(section, std::get_if<HttpDef>(&tool.target));
  read_call_rules(section, templates, tool);
  read_key_rule(section, templates, tool);
}

}  // namespace

void read_tool(DagDraft& draft, const DocField& entry) {
  ToolDef tool{std::string(entry.name())};
  DocSection section(entry);
  tool.description = section.description();
  const auto target =
      draft.is_code ? std::nullopt : section.require_one_of(names("command", "shell", "http", "mcp"));
  if (target && target->name() == "mcp") {
    read_mcp_server(draft, *target, section, tool);
  } else {
    read_own_tool(draft, target, section, tool);
  }
  section.finish();
  draft.dag.tools.emplace(entry.name(), std::move(tool));
}

}  // namespace perdure
