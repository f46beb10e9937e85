#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "engine/dag/remedy_section.hpp"
#include "engine/dag/schema_field.hpp"
#include "engine/dag/target_section.hpp"
#include "engine/dag/wait_section.hpp"

namespace perdure {
namespace {

constexpr std::string_view kActingTools = "tools that are not `effect: read`";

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

Template read_tool_key(const DocField& field, TemplateReader& templates) {
  const std::size_t errors_before = field.problems().errors();
  Template key = templates.text(field, SecretUse::kRefused);
  if (field.problems().errors() == errors_before && key.references().empty())
    field.error(R"(must read a value, like "{{ args.order }}", or the tool could only ever act once)");
  return key;
}

void read_tool_approvers(DocSection& section, ToolDef& tool) {
  ToolApprovers& approvers = tool.approvers;
  const auto listed = section.take("approvers");
  if (listed) approvers.names = read_approvers(*listed);
  if (const auto timeout = section.take("interrupt_timeout"))
    approvers.timeout = timeout->is(DocKind::kNull) ? std::nullopt : timeout->timeout();
  const auto approvals = section.take("approvals");
  if (approvals) approvers.approvals = approvals->whole_number(1, Limits::kApprovers).value_or(1);
  std::set<std::string_view> people;
  for (const std::string& name : approvers.names) people.insert(person_in(name));
  if (approvers.approvals == 1 || approvers.approvals <= people.size()) return;
  // One of the two may come from the tool's server.
  if (const auto& cause = approvals ? approvals : listed) {
    cause->error(fmt::format(
        R"(does not fit: {} approvals need as many different names in the tool's own "approvers", which has {})",
        approvers.approvals, people.size()));
  }
}

// What a tool of any kind may say of its calls. What it leaves out stays as it is.
void read_call_rules(DocSection& section, TemplateReader& templates, ToolDef& tool) {
  const bool has_request = !tool.wait || tool.wait->is_callback;
  const bool acts = !tool.wait || tool.wait->acts();
  if (const auto effect = section.take_if(has_request, "effect", "tools that make a request")) {
    tool.effect = read_effect(*effect, tool.wait.has_value()).value_or(tool.effect);
    tool.declares_effect = true;
  }
  const unsigned approvals_before = tool.approvers.approvals;
  read_tool_approvers(section, tool);
  // To ask for several approvals and get none would be the worse surprise.
  if (tool.approvers.approvals > approvals_before && !tool.approval)
    tool.approval = *Expression::parse("true");
  if (const auto approval = section.take("approval")) tool.approval = read_approval(*approval, templates);
  if (const auto timeout = section.take_if(
          acts, "timeout",
          R"(tools that make a request or run a "dag"; a wait has its own, inside "wait_for" or "ask")")) {
    tool.timeout = timeout->timeout().value_or(tool.timeout);
    if (!has_request) tool.wait->timeout = Template::literal(format_duration(tool.timeout));
  }
  if (const auto on_error = section.take("on_error"))
    tool.on_error = on_error->choice<OnError>().value_or(tool.on_error);
  if (const auto repeat = section.take_if(acts, "repeat", "tools that do more than wait"))
    tool.repeat = repeat->choice<Repeat>();
  if (const auto parallel = section.take("parallel")) tool.parallel = parallel->boolean() == true;
}

void read_key_rule(DocSection& section, TemplateReader& templates, ToolDef& tool) {
  if (const auto key = section.take_if(tool.effect != ToolEffect::kRead, "key", kActingTools))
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
    tool.remedies =
        read_remedies(section, templates, tool.effect != ToolEffect::kRead, kActingTools, &server.target);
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
  for (const char* key : {"key", "check", "undo"})
    outer.take_if(false, key, R"(single tools; put it under "mcp", in "tools")");
  outer.take_if(false, "parameters", "tools that are not MCP servers, which describe their own");
  auto server = std::make_shared<McpServerDef>();
  if (const auto trust = section.take("trust_hints")) server->trust_hints = trust->boolean() == true;
  if (const auto tools = section.take("tools")) server->allowed = read_allowed_tools(*tools, per_call, tool);
  section.finish();
  tool.mcp = std::move(server);
}

void read_waiting_tool(const DocField& field, DocSection& section, TemplateReader& templates, ToolDef& tool) {
  tool.wait = read_wait(field, section, templates, WaitOwner::kTool);
  tool.effect = ToolEffect::kIdempotent;
  read_remedies(section, templates, false, "tools that make a request; a child run's calls have their own");
  read_call_rules(section, templates, tool);
  if (tool.wait->acts()) {
    read_key_rule(section, templates, tool);
  } else {
    section.take_if(false, "key", R"(tools that do more than wait; a signal's key goes inside "wait_for")");
  }
}

void read_own_tool(DagDraft& draft, const std::optional<DocField>& target,
                   const std::optional<DocField>& callback, DocSection& section, ToolDef& tool) {
  tool.parameters = JsonObject{{"type", "object"}, {"properties", JsonObject()}};
  if (const auto parameters = section.take("parameters")) read_tool_parameters(*parameters, tool);
  TemplateReader templates(draft, draft.tool_and_agent_reads[tool.name], &tool.parameters);
  if (target && is_wait_key(target->name())) return read_waiting_tool(*target, section, templates, tool);
  if (callback) tool.wait = read_callback(*callback, templates);
  if (draft.is_code) tool.target = CodeDef{tool.name};
  if (target) tool.target = read_target(*target, templates);
  auto* process = std::get_if<ProcessDef>(&tool.target);
  if (const auto env = section.take_if(process != nullptr, "env", "command and shell tools"))
    process->env = read_env(*env, templates);
  read_success_status(section, std::get_if<HttpDef>(&tool.target));
  if (const auto output = section.take_if(!callback && !draft.is_code, "output",
                                          R"(command, shell and http tools without "wait_for")"))
    tool.keeps_file = output->one_of(names("text", "file")) == 1;
  read_call_rules(section, templates, tool);
  read_key_rule(section, templates, tool);
  const bool acts = tool.effect != ToolEffect::kRead;
  tool.remedies = draft.is_code ? read_remedies_in_code(section, tool.name, acts, kActingTools)
                                : read_remedies(section, templates, acts, kActingTools);
}

}  // namespace

void read_tool(DagDraft& draft, const DocField& entry) {
  ToolDef tool{std::string(entry.name())};
  DocSection section(entry);
  tool.description = section.description();
  const auto callback = take_callback(entry, section);
  const auto target = draft.is_code ? std::nullopt
                                    : section.require_one_of(names("command", "shell", "http", "mcp", "sleep",
                                                                   "wait_for", "ask", "dag"));
  if (target && target->name() == "mcp") {
    read_mcp_server(draft, *target, section, tool);
  } else {
    read_own_tool(draft, target, callback, section, tool);
  }
  section.finish();
  draft.dag.tools.emplace(entry.name(), std::move(tool));
}

}  // namespace perdure
