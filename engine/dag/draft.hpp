#pragma once

// A DAG while it is compiled, and the steps that fill it. The name of every model, tool, agent and task is
// declared before any is read, so that each can refer to any other.

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/dag/definition.hpp"
#include "engine/dag/field.hpp"
#include "engine/dag/section.hpp"

namespace perdure {

// A mention of a task, by its index, and where it stands.
struct TaskMention {
  std::size_t task;
  DocPlace place;
};

// What templates read that depends on the task they are rendered for.
struct TemplateReads {
  std::vector<TaskMention> tasks;
  std::optional<DocPlace> item;  // The first mention of `item`.

  void add(const TemplateReads& more);
};

// What can be checked only when every task has been read.
struct TaskLinks {
  std::vector<TaskMention> depends_on;
  bool has_unknown_dependency = false;
  TemplateReads reads;
  std::optional<DocField> agent;             // Present if it names an agent that exists.
  std::optional<DocField> model;             // Likewise, for the gateway.
  std::optional<DocField> keyless_for_each;  // Its `for_each`, if it has no `for_each_key`.
};

struct DagDraft {
  ProblemList& problems;
  Dag dag;
  std::set<std::string> secrets;
  ByName<DocPlace> setting_places;    // The first mention of each `env.NAME`.
  std::vector<TaskLinks> task_links;  // Beside dag.tasks.
  ByName<TemplateReads> model_reads;
  ByName<TemplateReads> tool_and_agent_reads;
  std::vector<bool> has_for_each;        // By a task's index.
  std::vector<std::string> agent_names;  // Unused ones too.
  std::size_t inherited = 0;
  bool reading_unused = false;  // An included definition that this DAG does not use.
  bool lacks_an_include = false;
  bool has_mcp_server = false;  // Then not every tool's name is known.
  // It describes a program's agent. Its text holds no templates, and its tools and guardrails are callables.
  bool is_code = false;
  // A run stored it. That run must be able to finish, so rules that only catch a file's slips do not apply.
  bool is_stored = false;

  // Whether a model, tool or agent that is not defined is an error in itself.
  bool needs_definitions() const { return !reading_unused && !lacks_an_include; }

  // Counts what tasks take from defaults and agents, which can be the square of the file's size. False, with
  // an error at the field, once that is too much.
  bool inherit(std::size_t values, const DocField& field);
};

// Each reads one entry of its section.
void read_model(DagDraft& draft, const DocField& entry);
void read_tool(DagDraft& draft, const DocField& entry);
void read_agent(DagDraft& draft, const DocField& entry);

void read_budget(DagDraft& draft, const DocField& entry, bool is_shared);

std::optional<Money> read_amount(const DocField& field);
// Why a budget could not hold the model's requests, as the end of a sentence, or "". A process that uses the
// gateway makes its own, and may give a cap in each.
std::string lack_for_budgets(const ModelDef& model, bool makes_requests);

// Refuses a model's `fallback` that does not exist, or leads in a circle. All models must have been read.
void check_fallback(DagDraft& draft, const DocField& entry);

// Refuses agents that use each other in a cycle, or too many levels deep.
void check_agent_nesting(DagDraft& draft, const std::vector<DocField>& entries);

void read_tasks(DagDraft& draft, const std::vector<DocField>& entries,
                const std::optional<DocField>& defaults);

// All tasks must have been read.
void read_run_settings(DagDraft& draft, DocSection& top);

void read_notify(DagDraft& draft, const DocField& list);

// The DAG's params must have been read.
void read_triggers(DagDraft& draft, const DocField& section);

// Refuses cycles and reads of tasks that are not upstream, fills TaskDef::reads, and warns of approvals
// and of effects in instances without keys. Refuses `item` where there is none.
void link_tasks(DagDraft& draft);

}  // namespace perdure
