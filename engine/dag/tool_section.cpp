#include <fmt/core.h>

#include "engine/dag/scalar.hpp"
#include "engine/dag/target_section.hpp"

namespace perdure {
namespace {

// The deepest field on the path that exists.
DocField field_on_schema_path(DocField field, const std::vector<std::string>& path) {
  for (const std::string& step : path) {
    if (field.node().is_scalar()) break;
    const bool list = field.is(DocKind::kList);
    const std::vector<DocField> children = list ? field.items() : field.members();
    std::size_t index = 0;
    while (index < children.size() && step != (list ? std::to_string(index) : children[index].name()))
      ++index;
    if (index == children.size()) break;
    field = children[index];
  }
  return field;
}

void read_tool_parameters(const DocField& field, ToolDef& tool) {
  if (field.is(DocKind::kNull)) return;
  tool.parameters = field.value();
  if (json_text(tool.parameters, "type") != "object") {
    field.error(
        "must be the JSON Schema of an object, like {type: object, properties: {order: {type: string}}}");
    return;
  }
  Result<Schema, SchemaError> schema = Schema::compile(tool.parameters);
  if (schema) {
    tool.schema = *std::move(schema);
  } else {
    field.problems().error(field_on_schema_path(field, schema.error().path).key_offset(),
                           fmt::format("{}: in \"parameters\", {}", field.owner(), schema.error().message));
  }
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

}  // namespace

void read_tool(DagDraft& draft, const DocField& entry) {
  ToolDef tool{std::string(entry.name())};
  DocSection section(entry, DagPart::kTool);
  tool.description = section.description();
  tool.parameters = JsonObject{{"type", "object"}, {"properties", JsonObject()}};
  if (const auto parameters = section.take("parameters")) read_tool_parameters(*parameters, tool);

  TemplateReader templates(draft, draft.tool_and_agent_reads[tool.name], &tool.parameters);
  if (draft.is_code) {
    tool.target = CodeDef{tool.name};
  } else if (const auto target = section.require_one_of(names("command", "shell", "http"))) {
    tool.target = read_target(*target, templates);
  }
  auto* process = std::get_if<ProcessDef>(&tool.target);
  if (const auto env = section.take_if(process != nullptr, "env", "command and shell tools")) {
    process->env = read_env(*env, templates);
  }
  if (const auto effect = section.take("effect"))
    tool.effect = effect->choice<ToolEffect>().value_or(tool.effect);
  if (const auto approval = section.take("approval"))
    tool.approval = read_tool_approval(*approval, templates);
  if (const auto key =
          section.take_if(tool.effect != ToolEffect::kRead, "key", "tools that are not `effect: read`"))
    tool.key = read_tool_key(*key, templates);
  if (const auto timeout = section.take("timeout")) tool.timeout = timeout->timeout().value_or(tool.timeout);
  if (const auto on_error = section.take("on_error")) {
    tool.on_error = on_error->choice<OnError>().value_or(tool.on_error);
  }
  section.finish();
  draft.dag.tools.emplace(entry.name(), std::move(tool));
}

}  // namespace perdure
