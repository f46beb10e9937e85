#include "engine/dag/stored_document.hpp"

#include "engine/base/digest.hpp"

namespace perdure {
namespace {

std::string without_ignored_keys(const JsonObject& document) {
  std::string text = "{";
  for (const auto& member : document) {
    if (member.key().starts_with(kIgnoredKeyPrefix)) continue;
    if (text.size() > 1) text += ',';
    append_json_string(text, member.key());
    text += ':';
    append_json(text, member.value());
  }
  text += '}';
  return text;
}

// Returns the names of those that it moved.
template <class Definition>
JsonArray move_used_entries(std::string_view section, const ByName<Definition>& used, JsonObject& from,
                            JsonObject& to) {
  JsonArray moved;
  JsonObject* entries = from[section].if_object();
  if (entries == nullptr) return moved;
  for (auto& entry : *entries) {
    if (!used.contains(std::string_view(entry.key()))) continue;
    if (!to[section].is_object()) to[section].emplace_object();
    to[section].get_object().emplace(entry.key(), std::move(entry.value()));
    moved.emplace_back(entry.key());
  }
  return moved;
}

}  // namespace

std::string stored_document(const Dag& dag, DagInputs& inputs) {
  JsonObject& document = inputs.files().front().stored.get_object();
  JsonObject origins;
  for (std::size_t i = 1; i < inputs.files().size(); ++i) {
    DagInputFile& file = inputs.files()[i];
    JsonObject& included = file.stored.get_object();
    JsonObject& origin = origins[file.path].emplace_object();
    origin["digest"] = to_hex(sha256({without_ignored_keys(included)}));
    move_used_entries("models", dag.models, included, document);
    origin["tools"] = move_used_entries("tools", dag.tools, included, document);
    move_used_entries("agents", dag.agents, included, document);
    if (JsonArray budgets = move_used_entries("budgets", dag.budgets, included, document); !budgets.empty())
      origin["budgets"] = std::move(budgets);
  }
  if (Json* include = document.if_contains("include")) *include = std::move(origins);
  return without_ignored_keys(document);
}

void restore_origins(Dag& dag, const DocField& include) {
  for (const DocField& file : include.members()) {
    DocSection origin(file);
    origin.require("digest");
    const std::optional<DocField> tools = origin.require("tools");
    const std::optional<DocField> budgets = origin.take("budgets");
    origin.finish();
    for (const DocField& name : budgets ? budgets->items() : std::vector<DocField>()) {
      const auto budget = dag.budgets.find(name.node().text);
      if (budget != dag.budgets.end()) budget->second.is_shared = true;
    }
    if (!tools) continue;
    for (const DocField& name : tools->items()) {
      const auto tool = dag.tools.find(name.node().text);
      if (tool == dag.tools.end()) {
        name.error("is not a tool");
      } else {
        tool->second.folder = folder_of_file(file.name());
      }
    }
  }
}

}  // namespace perdure
