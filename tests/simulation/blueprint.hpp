#pragma once

// A generated DAG, in the simulator's own terms. The checker reads its rules here, and not from what the
// engine compiled.

#include <optional>
#include <string>
#include <vector>

#include "engine/dag/definition.hpp"
#include "tests/simulation/dice.hpp"
#include "tests/simulation/error_reply.hpp"

namespace perdure {

// Guardrails ask a person about texts with the one word, and block those with the other.
inline constexpr std::string_view kRiskyWord = "risky";
inline constexpr std::string_view kBannedWord = "banned";
// What a script prints when it has got to its end.
inline constexpr std::string_view kScriptOutput = "finished";
// Calls with a greater `amount`, or with none, are what a condition asks about.
inline constexpr int kLargeAmount = 100;

enum class ApprovalRule : std::uint8_t { kNever, kAlways, kLargeAmounts };

struct ToolPlan {
  std::string program;  // "t0". The world knows it by this, whatever the file calls it.
  ToolEffect effect = ToolEffect::kOnce;
  ApprovalRule approval = ApprovalRule::kNever;
  bool keyed = false;  // By `order`.
  Protocol protocol = Protocol::kCommand;
  bool fails_on_error = false;  // Then it keeps its word, and never acts before an error of its own.
  bool allows_repeats = false;
  bool is_parallel = false;
  bool has_short_timeout = false;
  // A tool that is both renamed and moved is another tool, so edits do only one of the two.
  bool renamable = false;
  unsigned renames = 0;
  unsigned site = 0;  // Part of its command or URL.

  std::string name() const;
};

struct AgentPlan {
  std::string name;  // "a0".
  std::vector<std::size_t> tools;
  std::vector<std::size_t> inner;  // Later agents.
  unsigned wording = 0;            // Of its instructions.
  bool asks_about_input = false;
  bool blocks_input = false;
  bool asks_about_output = false;
  bool blocks_output = false;
  bool is_typed = false;
  bool stops_early = false;
};

enum class Listing : std::uint8_t { kNone, kFixed, kFromLister };

// A call that a task's script makes. An edit never brings back one that the script has lost.
struct ScriptStep {
  unsigned id = 0;
  std::size_t tool = 0;
  ToolEffect effect = ToolEffect::kOnce;  // The tool's, when the step was written.
  unsigned order = 0;
  int amount = 0;
  bool joins_previous = false;  // It runs beside the step before it.
};

struct TaskPlan {
  std::string id;                    // Also the program of a plain task.
  std::optional<std::size_t> agent;  // Otherwise it is plain.
  ToolEffect effect = ToolEffect::kRead;
  Protocol protocol = Protocol::kCommand;
  bool fails_on_error = false;
  Listing listing = Listing::kNone;
  std::vector<std::string> depends_on;  // Earlier tasks.
  bool reads_upstream = false;
  bool has_risky_prompt = false;
  bool waits = false;
  bool rejects_when_late = false;
  unsigned wording = 0;  // Of its prompt or input.
  JsonObject options;    // Keys that the checker need not know of.
  // It is a command whose process runs the agent, or else the script, and reports the steps.
  bool is_external = false;
  std::vector<ScriptStep> script;
};

// The first task of a DAG in which others take their items from a list that changes.
inline constexpr std::string_view kLister = "lister";
// Tasks that edits add and drop have ids that begin with this. They come last.
inline constexpr char kExtraTask = 'x';

struct Blueprint {
  unsigned revision = 0;  // The DAG's description, by which the world tells what definition a call is of.
  std::vector<ToolPlan> tools;
  std::vector<AgentPlan> agents;
  std::vector<TaskPlan> tasks;
  bool has_fallback = false;
  JsonObject options;

  // Each takes a name as the engine shows it, and gives null if there is none.
  const ToolPlan* tool(std::string_view name) const;
  const AgentPlan* agent(std::string_view name) const;
  const TaskPlan* task(std::string_view id) const;
};

// "t0" for "t0_2", and "settle" for "settle[a]".
std::string_view stem_of(std::string_view name);

Blueprint draw_blueprint(Dice& dice);
// Makes the first task, and some others, report their own steps.
void make_tasks_external(Blueprint& blueprint, Dice& dice);
// Makes the next revision, and says what changed.
std::string revise(Blueprint& blueprint, Dice& dice);

Json dag_document(const Blueprint& blueprint);
// What every tool takes.
Json tool_parameters();

}  // namespace perdure
