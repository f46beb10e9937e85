#include "engine/dag/shared_sections.hpp"

#include <fmt/core.h>

#include <utility>

#include "engine/dag/ids.hpp"
#include "engine/dag/secret_route.hpp"

namespace perdure {
namespace {

struct SharedEntry {
  DocField field;
  const DagInputFile* file;
  bool is_agent = false;
  bool used = false;
};

// Models have one, budgets have one, and tools and agents share another.
class SharedNamespace {
 public:
  // The entries that took their names.
  std::vector<DocField> declare(const DagInputFile& file, const std::optional<DocField>& section,
                                std::string_view kind, std::string (*check_name)(std::string_view)) {
    std::vector<DocField> declared;
    for (const DocField& field : named_entries(section, kind, check_name)) {
      const auto [holder, is_new] =
          entries_.try_emplace(field.name(), SharedEntry{field, &file, kind == "agent"});
      if (is_new) {
        declared.push_back(field);
      } else if (holder->second.file == &file) {
        field.error_at_key("has the name of a tool; agents can be used as tools, so rename one of them");
      } else {
        field.error_at_key(fmt::format("in {} has the name of {} in {}; rename or remove one of them",
                                       file.shown_path, holder->second.field.owner(),
                                       holder->second.file->shown_path));
      }
    }
    return declared;
  }

  // The entry, the first time that it is marked; otherwise null.
  const SharedEntry* mark_used(std::string_view name) {
    const auto found = entries_.find(name);
    return found == entries_.end() || std::exchange(found->second.used, true) ? nullptr : &found->second;
  }

  bool is_used(std::string_view name) const { return entries_.at(name).used; }
  const std::map<std::string_view, SharedEntry>& entries() const { return entries_; }

 private:
  std::map<std::string_view, SharedEntry> entries_;
};

void mark_model_used(SharedNamespace& models, std::string_view name) {
  while (const SharedEntry* entry = models.mark_used(name)) {
    if (const DocNode* fallback = entry->field.node().member("fallback")) name = fallback->text;
  }
}

// Goes by the documents, because whether an entry is used decides how it is read.
void mark_used_entries(SharedNamespace& models, SharedNamespace& callables, const DagInputFile& own,
                       const std::vector<DocField>& tasks) {
  std::vector<std::string_view> pending;
  for (const DocField& task : tasks) {
    if (const DocNode* agent = task.node().member("agent")) pending.emplace_back(agent->text);
    if (const DocNode* model = task.node().member("model")) mark_model_used(models, model->text);
  }
  for (const auto& [name, entry] : callables.entries()) {
    if (entry.file == &own) pending.push_back(name);
  }
  for (const auto& [name, entry] : models.entries()) {
    if (entry.file == &own) mark_model_used(models, name);
  }
  while (!pending.empty()) {
    const SharedEntry* entry = callables.mark_used(pending.back());
    pending.pop_back();
    if (entry == nullptr || !entry->is_agent) continue;
    if (const DocNode* model = entry->field.node().member("model")) mark_model_used(models, model->text);
    const DocNode* context = entry->field.node().member("context");
    if (const DocNode* model = context != nullptr ? context->member("summarize_with") : nullptr)
      mark_model_used(models, model->text);
    if (const DocNode* tools = entry->field.node().member("tools")) {
      pending.emplace_back(tools->text);
      for (const DocNode* tool : tools->children) pending.emplace_back(tool->text);
    }
  }
}

}  // namespace

void read_shared_sections(DagDraft& draft, DagInputs& inputs, const std::vector<DocField>& tasks) {
  const DagInputFile& own = inputs.files().front();
  SharedNamespace models;
  SharedNamespace callables;
  SharedNamespace budgets;
  std::vector<DocField> agents;
  for (const DagInputFile& file : inputs.files()) {
    for (const DocField& budget : budgets.declare(file, file.sections.budgets, "budget", check_task_id))
      read_budget(draft, budget, &file != &own);
    models.declare(file, file.sections.models, "model", check_task_id);
    callables.declare(file, file.sections.tools, "tool", check_tool_name);
    const std::vector<DocField> more =
        callables.declare(file, file.sections.agents, "agent", check_tool_name);
    agents.insert(agents.end(), more.begin(), more.end());
  }
  mark_used_entries(models, callables, own, tasks);

  for (const auto& [name, entry] : callables.entries()) {
    draft.tool_and_agent_reads.try_emplace(std::string(name));
    draft.has_mcp_server |= entry.field.node().member("mcp") != nullptr;
  }
  for (const auto& [name, entry] : models.entries()) {
    draft.reading_unused = !entry.used;
    read_model(draft, entry.field);
  }
  for (const auto& [name, entry] : models.entries()) {
    draft.reading_unused = !entry.used;
    check_fallback(draft, entry.field);
  }
  for (const auto& [name, entry] : callables.entries()) {
    draft.reading_unused = !entry.used;
    (entry.is_agent ? read_agent : read_tool)(draft, entry.field);
    if (entry.is_agent) continue;
    ToolDef& tool = draft.dag.tools.at(std::string(name));
    if (entry.file != &own) tool.folder = folder_of_file(entry.file->path);
    if (!draft.is_stored) check_secret_route(entry.field, tool);
  }
  draft.reading_unused = false;
  check_agent_nesting(draft, agents);
  for (const auto& [name, agent] : draft.dag.agents) draft.agent_names.push_back(name);
  std::erase_if(draft.dag.models, [&](const auto& model) { return !models.is_used(model.first); });
  std::erase_if(draft.dag.tools, [&](const auto& tool) { return !callables.is_used(tool.first); });
  std::erase_if(draft.dag.agents, [&](const auto& agent) { return !callables.is_used(agent.first); });
}

}  // namespace perdure
