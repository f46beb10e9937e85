#pragma once

// What a run stores of a program's agent. It has the form of a DAG with one task, so that the readers of
// files check it, and restore_dag() gives the command line enough to show and answer the run.

#include "engine/dag/definition.hpp"
#include "perdure/agent.hpp"
#include "scheduler/library/items.hpp"

namespace perdure {

inline constexpr const char* kInvalidAgentError = "InvalidAgentError";

// Every agent and tool that the outermost agent can reach. It points into that agent.
struct AgentParts {
  const v1::Agent* root = nullptr;
  ByName<const v1::Agent*> agents;
  ByName<const v1::Tool*> tools;
};

// With the models' URLs, and no input.
Result<JsonObject> document_of(const AgentParts& parts);
// The same as a run stores it: without URLs, which may hold secrets, and with the input.
DagSource source_for_run(JsonObject document, const Items& input);
Items input_of(const DagSource& source);

}  // namespace perdure
