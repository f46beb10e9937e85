#pragma once

// A validated DAG. Every name in it resolves, and its graphs have no cycles.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "engine/base/names.hpp"
#include "engine/base/time.hpp"
#include "engine/content/message.hpp"
#include "engine/dag/wait_definition.hpp"
#include "engine/expression/regex.hpp"
#include "engine/expression/template.hpp"
#include "engine/schedule/schedule.hpp"
#include "engine/schema/schema.hpp"

namespace perdure {

using NamedTemplates = std::vector<std::pair<std::string, Template>>;

// `command`, or `shell` as /bin/sh -c SCRIPT.
struct ProcessDef {
  std::vector<Template> argv;
  NamedTemplates env;
  std::optional<ValueTemplate> input;  // `stdin`.
  bool is_script = false;
};

struct HttpDef {
  std::string method;  // In upper case.
  Template url;
  NamedTemplates headers;
  std::optional<ValueTemplate> body;
  std::vector<unsigned> success_status;  // Beside 2xx.

  bool acts_by_default() const { return method == "POST" || method == "PATCH"; }
};

// A callable of a program that embeds the C++ library.
struct CodeDef {
  std::string name;
};

using TargetDef = std::variant<ProcessDef, HttpDef, CodeDef>;

enum class ToolEffect : std::uint8_t { kRead, kIdempotent, kOnce };
constexpr auto names_of(ToolEffect) { return names("read", "idempotent", "once"); }

enum class OnError : std::uint8_t { kTellModel, kFail };
constexpr auto names_of(OnError) { return names("tell_model", "fail"); }

// Whether a model may make a call again, after one like it has acted or may have.
enum class Repeat : std::uint8_t { kAsk, kAllow };
constexpr auto names_of(Repeat) { return names("ask", "allow"); }

// An entry of `approvers` less its `user:` or `token:`. A user and a token of one name count as one person.
inline std::string_view person_in(std::string_view approver) {
  const bool has_kind = approver.starts_with("user:") || approver.starts_with("token:");
  return has_kind ? approver.substr(approver.find(':') + 1) : approver;
}

// Who may answer a tool's interrupts, where that differs from what its task says.
struct ToolApprovers {
  std::vector<std::string> names;
  unsigned approvals = 1;  // How many of them must approve a call.
  std::optional<Duration> timeout;
};

// What a check or an undo sends: a command or request of its own, or a call of another tool of the same MCP
// server, which is then the `target`.
struct ActionDef {
  TargetDef target;
  std::string mcp_tool;
  std::optional<ValueTemplate> mcp_arguments;  // Without them, those of the call.
  Duration timeout = std::chrono::minutes(5);
};

// Finds out whether a call with an unknown outcome ran.
struct CheckDef {
  ActionDef action;
  Expression ran_when;
  std::optional<Expression> not_ran_when;
  std::optional<Expression> result;  // Without it, the reply's body.
  unsigned tries = 6;                // That may say neither.
};

// Takes a call back.
struct UndoDef {
  ActionDef action;
  std::shared_ptr<const CheckDef> check;
  std::optional<Expression> approval;
  bool errors_are_proof = false;
};

// The `check` and `undo` of a tool or a task.
struct Remedies {
  std::shared_ptr<const CheckDef> check;
  std::shared_ptr<const UndoDef> undo;
  bool is_kept = false;  // `undo: keep`.
};

struct McpServerDef;

struct ToolDef {
  std::string name;
  std::string description;
  Json parameters;  // The schema as the model sees it; always an object.
  Schema schema;
  TargetDef target;
  ToolEffect effect = ToolEffect::kOnce;
  bool declares_effect = false;
  // Absent for `never`; the expression `true` for `always`.
  std::optional<Expression> approval;
  // In its place, for a program's tool: why a call with these arguments needs approval, if it does.
  std::function<std::optional<std::string>(const Json& arguments)> approval_in_code;
  std::optional<Template> key;
  Duration timeout = std::chrono::minutes(5);
  OnError on_error = OnError::kTellModel;
  std::optional<Repeat> repeat;  // If the file or a trusted hint says.
  bool keeps_file = false;       // `output: file`.
  bool parallel = false;         // Its calls do not wait for the earlier effects of their answer.
  std::string folder;            // Where its command runs, if an included file defines it; else empty.
  // If set, this stands for a server's tools. `target` is its command or URL, and the rules are their
  // defaults.
  std::shared_ptr<const McpServerDef> mcp;
  std::optional<WaitDef> wait;  // Unless it is a callback's, the tool has no `target`.
  ToolApprovers approvers;
  Remedies remedies;
};

struct McpServerDef {
  static constexpr std::string_view kOthers = "*";
  // The tools that may be used, by the server's names for them, with their rules. kOthers allows the rest.
  std::vector<ToolDef> allowed;
  bool trust_hints = false;
};

// The rules for one of a server's tools, or null if it is not allowed.
inline const ToolDef* rules_for(const ToolDef& server, std::string_view tool) {
  const std::vector<ToolDef>& allowed = server.mcp->allowed;
  if (allowed.empty()) return &server;
  auto rule = std::ranges::find(allowed, tool, &ToolDef::name);
  if (rule == allowed.end()) rule = std::ranges::find(allowed, McpServerDef::kOthers, &ToolDef::name);
  return rule == allowed.end() ? nullptr : &*rule;
}

// The last is a program's callable, which a file cannot name.
enum class ModelApi : std::uint8_t { kOpenAiChat, kOpenAiResponses, kAnthropic, kScripted, kCode };
constexpr auto names_of(ModelApi) {
  return names("openai-chat", "openai-responses", "anthropic", "scripted", "code");
}

// For a million tokens, in the user's currency.
struct Price {
  double input = 0;
  double output = 0;
  double cached_input = 0;
  double cache_write = 0;
};

// The most that may be asked of a model within any span of this length.
struct ModelRate {
  std::optional<std::uint64_t> requests;
  std::optional<std::uint64_t> tokens;
  Duration per = std::chrono::minutes(1);
};

struct ScriptedAnswer {
  struct Call {
    std::string tool;
    ValueTemplate arguments;
  };
  Template text;
  std::vector<Call> calls;
};

struct ModelDef {
  std::string id;  // Its key under `models`.
  ModelApi api = ModelApi::kOpenAiChat;
  Template name;
  std::optional<Template> base_url;
  std::string api_key_env;  // Empty if the file names none.
  NamedTemplates headers;
  ValueTemplate settings{Json(JsonObject())};  // Renders to an object.
  Duration timeout = std::chrono::minutes(10);
  unsigned request_retries = 2;
  std::optional<Price> price;
  std::optional<ModelRate> rate;
  bool stream = false;
  bool structured_output = false;  // An agent's `output_schema` also goes in the API's own field for it.
  std::optional<unsigned> max_concurrency;
  std::string fallback;                 // Another model's id, or empty.
  std::vector<ScriptedAnswer> answers;  // `scripted`: turn N of a conversation gets answer N.
};

// The variable that holds the model's key, or "". A provider's usual one never goes to another server
// unasked.
inline std::string api_key_variable(const ModelDef& model) {
  if (!model.api_key_env.empty() || model.base_url || model.api >= ModelApi::kScripted)
    return model.api_key_env;
  return model.api == ModelApi::kAnthropic ? "ANTHROPIC_API_KEY" : "OPENAI_API_KEY";
}

enum class GuardStage : std::uint8_t { kInput, kOutput };
constexpr auto names_of(GuardStage) { return names("input", "output"); }

enum class GuardAction : std::uint8_t { kBlock, kRequireApproval };
constexpr auto names_of(GuardAction) { return names("block", "require_approval"); }

struct GuardrailDef {
  std::string name;
  GuardStage stage = GuardStage::kInput;
  std::variant<CodeDef, Regex, Expression> test;  // A callable gives its own action and reason.
  GuardAction action = GuardAction::kBlock;
  std::string reason;
};

inline constexpr auto kStopNames = names("turns", "called", "rejected");  // What `stop_when` sees.

struct OutputSchema {
  Json source;
  Schema schema;
  unsigned corrections = 2;  // How often the model is told what is wrong, before the attempt fails.
};

struct ContextDef {
  std::optional<unsigned> max_tokens;  // The model's window, or as much of it as is to be used.
  std::string summarize_with;          // A model's id, or empty for the agent's own.
};

struct AgentDef {
  std::string name;
  std::string description;
  std::string model;
  Template instructions;
  std::vector<std::string> tools;  // Names of tools and agents, which share one namespace.
  std::vector<GuardrailDef> guardrails;
  std::optional<Expression> stop_when;
  std::optional<OutputSchema> output_schema;
  ContextDef context;
};

enum class TriggerRule : std::uint8_t {
  kAllSuccess,
  kAllDone,
  kAllFailed,
  kAllSkipped,
  kAllDoneMinOneSuccess,
  kNoneFailed,
  kNoneFailedMinOneSuccess,
  kNoneSkipped,
  kOneSuccess,
  kOneFailed,
  kOneDone,
  kAlways,
};
constexpr auto names_of(TriggerRule) {
  return names("all_success", "all_done", "all_failed", "all_skipped", "all_done_min_one_success",
               "none_failed", "none_failed_min_one_success", "none_skipped", "one_success", "one_failed",
               "one_done", "always");
}

enum class OutputFormat : std::uint8_t { kText, kJson, kNone, kFile };
constexpr auto names_of(OutputFormat) { return names("text", "json", "none", "file"); }
// A call's result for `file` is the JSON that names it.
constexpr bool is_read_as_json(OutputFormat format) {
  return format == OutputFormat::kJson || format == OutputFormat::kFile;
}

// A file on the engine's machine. What a template adds to `folder` cannot lead out of it.
struct PathAttachment {
  std::string folder;
  Template rest;
};

// An expression that gives a file, a list of files, or if it reads a task, anything else as text.
struct ValueAttachment {
  Expression value;
  bool takes_text = false;
};

using AttachmentDef = std::variant<PathAttachment, HttpDef, ValueAttachment>;

struct AgentWork {
  std::string agent;
  Template prompt;
  std::vector<Turn> history;    // What a program says followed the prompt. It is not made of steps.
  bool starts_servers = false;  // It can reach an MCP server that is a child process.
  std::vector<AttachmentDef> attachments;
  std::optional<Template> session;
};

struct TaskLimits {
  std::uint64_t turns = 50;
  std::optional<std::uint64_t> tool_calls;
  std::optional<std::uint64_t> tokens;
  std::optional<Money> cost;
};

struct CallWork {
  TargetDef target;
  ToolEffect effect = ToolEffect::kRead;
  std::string model;              // That the gateway passes a process's requests on to, or empty.
  bool errors_are_proof = false;  // `on_error: fail`.
  std::optional<WaitDef> callback;
  Remedies remedies;
};

struct WaitWork {
  WaitDef wait;
};

struct ValueWork {
  ValueTemplate value;
};

// Of the task that a run gets when it is undone. No file has it.
struct UndoWork {};

struct RetryPolicy {
  unsigned retries = 0;
  Duration delay = std::chrono::seconds(1);
  double backoff = 2;
  Duration max_delay = std::chrono::hours(1);  // At least `delay`, unless the file sets it lower.
};

enum class OnInterrupt : std::uint8_t { kFail, kWait };
constexpr auto names_of(OnInterrupt) { return names("fail", "wait"); }

enum class OnInterruptTimeout : std::uint8_t { kFail, kReject };
constexpr auto names_of(OnInterruptTimeout) { return names("fail", "reject"); }

struct InterruptPolicy {
  OnInterrupt mode = OnInterrupt::kFail;
  std::optional<Duration> timeout;
  OnInterruptTimeout on_timeout = OnInterruptTimeout::kFail;
  std::vector<std::string> approvers;  // Anyone with the role, if empty.
};

struct ForEachDef {
  ValueTemplate items;  // Must render to a list.
  std::optional<Template> key;
};

struct TaskDef {
  std::string id;
  std::string description;
  std::variant<AgentWork, CallWork, ValueWork, WaitWork, UndoWork> work;
  OutputFormat output = OutputFormat::kText;
  std::vector<std::string> depends_on;  // Without duplicates.
  // Every task that this one's expressions read, those of its agents and their tools included. All are
  // upstream of it, directly or not.
  std::vector<std::string> reads;
  TriggerRule trigger_rule = TriggerRule::kAllSuccess;
  std::optional<Expression> when;
  RetryPolicy retry;
  TaskLimits limits;
  InterruptPolicy interrupts;
  std::optional<Duration> timeout;  // For one attempt.
  bool allow_failure = false;
  std::optional<ForEachDef> for_each;
  bool when_reads_item = false;  // Then `when` is tested for each instance, and not for the task.
  std::optional<Duration> poll;
  std::string pool;  // Empty for none.
  int priority = 0;  // Higher goes first.
};

enum class NotifyOn : std::uint8_t { kInterrupt, kTaskFailed, kRunFailed, kRunSuccess, kUndo };
constexpr auto names_of(NotifyOn) {
  return names("interrupt", "task_failed", "run_failed", "run_success", "undo");
}

// The members of a notification's `event`. Each is always present.
inline constexpr auto kEventMembers = names("id", "type", "time", "dag", "run_id", "message", "url", "task",
                                            "item", "error", "interrupt", "undo");

struct NotifyDef {
  std::vector<NotifyOn> on;
  TargetDef target;
  Duration timeout = std::chrono::seconds(30);
};

template <class T>
using ByName = std::map<std::string, T, std::less<>>;

// What a run stores in order to build the same Dag again without the file.
struct DagSource {
  std::string path;  // Absolute; commands and relative paths resolve from its folder. Empty for a program's.
  std::string document;  // JSON, with anchors and merges expanded and keys in the file's order.
  bool operator==(const DagSource&) const = default;
};

// The environment variables whose values must never be recorded.
struct SecretNames {
  std::vector<std::string> secrets;
  std::vector<std::string> api_keys;
  ByName<bool> settings;  // Those that are read as `env.NAME`, and so are no secret. True if one must be set.
};

// At most `limit` of a DAG's runs with one key are under way at once.
struct ConcurrencyDef {
  Template key;
  unsigned limit = 1;
};

enum class BudgetPeriod : std::uint8_t { kHour, kDay, kWeek, kMonth };
constexpr auto names_of(BudgetPeriod) { return names("hour", "day", "week", "month"); }

// The most that the DAG's model requests may cost in each period, for each value of `by`.
struct BudgetDef {
  Money cost = 0;
  BudgetPeriod per = BudgetPeriod::kDay;
  std::optional<Template> by;
  bool waits = false;      // For the next period, when it is spent.
  bool is_shared = false;  // An included file has it. Then it is one with every other such of its name.
};

struct Triggers;

struct Dag {
  DagSource source;
  std::string id;
  std::string description;
  JsonObject params;  // Defaults; null marks a required one.
  Calendar calendar;
  std::optional<unsigned> max_active_runs;
  std::optional<unsigned> max_active_tasks;
  std::optional<ConcurrencyDef> concurrency;
  std::optional<ValueTemplate> output;
  std::vector<std::string> output_reads;  // The tasks that it reads.
  std::optional<Duration> timeout;
  bool undoes_on_failure = false;
  std::optional<Duration> retention;  // How long a run keeps its content after it has ended.
  ByName<BudgetDef> budgets;
  ByName<ModelDef> models;
  ByName<ToolDef> tools;
  ByName<AgentDef> agents;
  std::vector<TaskDef> tasks;  // In the file's order.
  ByName<std::size_t> task_index;
  std::vector<NotifyDef> notify;
  std::shared_ptr<const Triggers> triggers;  // Null if it has none.
  SecretNames secret_names;
  // A program's agent as it was stored. It can be shown and answered, but only that program can run it.
  bool lacks_code = false;
};

}  // namespace perdure
