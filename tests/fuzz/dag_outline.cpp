#include "tests/fuzz/dag_outline.hpp"

#include "engine/dag/triggers.hpp"

namespace perdure {
namespace {

class DagOutliner {
 public:
  std::string out;

  void all(const auto&... parts) {
    out += '(';
    ((one(parts), out += ' '), ...);
    out += ')';
  }

 private:
  void one(const std::string& text) { out.append("\"").append(text).append("\""); }
  void one(const Json& value) { append_json(out, value); }
  void one(const JsonObject& value) { append_json(out, value); }
  void one(Duration value) { one(value.count()); }
  void one(Timestamp value) { one(value.time_since_epoch()); }
  template <class T>
    requires std::is_arithmetic_v<T>
  void one(T number) {
    append_json(out, number);
  }
  template <class T>
    requires std::is_enum_v<T>
  void one(T value) {
    out += name_of(value);
  }
  template <class T>
  void one(const std::optional<T>& value) {
    if (value) one(*value);
  }
  template <class First, class Second>
  void one(const std::pair<First, Second>& pair) {
    all(pair.first, pair.second);
  }
  template <class... T>
  void one(const std::variant<T...>& value) {
    std::visit([&](const auto& held) { this->all(value.index(), held); }, value);
  }
  template <class T>
  void one(const std::vector<T>& items) {
    for (const T& item : items) all(item);
  }
  template <class T>
  void one(const ByName<T>& entries) {
    for (const auto& entry : entries) one(entry);
  }

  void one(const Expression& value) { one(value.source()); }
  void one(const Regex& value) { one(value.states()); }
  void one(const SecretName& value) { one(value.name); }
  void one(const Template& value) { one(value.parts); }
  void one(const ValueTemplate& value) { one(value.content); }
  void one(const Schedule& value) { all(value.text(), value.next_after(Timestamp())); }
  void one(const Calendar& v) { all(v.zone.name(), v.schedule, v.start, v.end, v.catchup); }
  void one(const ProcessDef& v) { all(v.argv, v.env, v.input); }
  void one(const HttpDef& v) { all(v.method, v.url, v.headers, v.body); }
  void one(const CodeDef& v) { one(v.name); }
  void one(const SleepDef& v) { one(v.length); }
  void one(const SignalDef& v) { all(v.name, v.key); }
  void one(const QuestionDef& v) { all(v.text, v.schema); }
  void one(const ChildDef& v) { all(v.dag, v.params); }
  void one(const WaitDef& v) { all(v.what, v.timeout, v.skips_on_timeout, v.is_callback); }
  void one(const ConcurrencyDef& v) { all(v.key, v.limit); }
  void one(const ToolDef& v) {
    all(v.wait, v.approvers.names, v.approvers.approvals, v.approvers.timeout);
    all(v.name, v.description, v.parameters, v.target, v.effect, v.declares_effect, v.approval, v.key,
        v.timeout, v.on_error, v.folder);
    if (v.mcp) all(v.mcp->allowed, v.mcp->trust_hints);
  }
  void one(const Price& v) { all(v.input, v.output, v.cached_input, v.cache_write); }
  void one(const ScriptedAnswer::Call& v) { all(v.tool, v.arguments); }
  void one(const ScriptedAnswer& v) { all(v.text, v.calls); }
  void one(const ModelDef& v) {
    all(v.api, v.name, v.base_url, v.api_key_env, v.headers, v.settings, v.timeout, v.request_retries,
        v.price, v.stream, v.structured_output, v.max_concurrency, v.fallback, v.answers);
  }
  void one(const GuardrailDef& v) { all(v.name, v.stage, v.test, v.action, v.reason); }
  void one(const OutputSchema& v) { all(v.source, v.corrections); }
  void one(const AgentDef& v) {
    all(v.description, v.model, v.instructions, v.tools, v.guardrails, v.stop_when, v.output_schema,
        v.context.max_tokens, v.context.summarize_with);
  }
  void one(const AgentWork& v) { all(v.agent, v.prompt, v.starts_servers); }
  void one(const CallWork& v) { all(v.target, v.effect, v.callback); }
  void one(const ValueWork& v) { one(v.value); }
  void one(const WaitWork& v) { one(v.wait); }
  void one(const UndoWork& /*v*/) {}
  void one(const ForEachDef& v) { all(v.items, v.key); }
  void one(const TaskDef& v) {
    all(v.id, v.description, v.work, v.output, v.depends_on, v.reads, v.trigger_rule, v.when, v.timeout,
        v.allow_failure, v.for_each, v.when_reads_item, v.poll, v.pool, v.priority);
    all(v.retry.retries, v.retry.delay, v.retry.backoff, v.retry.max_delay);
    all(v.limits.turns, v.limits.tool_calls, v.limits.tokens, v.limits.cost);
    all(v.interrupts.mode, v.interrupts.timeout, v.interrupts.on_timeout, v.interrupts.approvers);
  }
  void one(const NotifyDef& v) { all(v.on, v.target, v.timeout); }
  void one(const WebhookSource& v) {
    all(v.scheme, v.secrets, v.header, v.prefix, v.max_bytes, v.max_per_minute);
  }
  void one(const RunSource& v) { all(v.dag, v.states); }
  void one(const FilesSource& v) { all(v.pattern, v.settle); }
  void one(const TriggerSignal& v) { all(v.name, v.key, v.payload); }
  void one(const TriggerDef& v) { all(v.name, v.source, v.when, v.id, v.params, v.signal); }
};

}  // namespace

std::string outline_of_dag(const Dag& dag) {
  DagOutliner outliner;
  outliner.all(dag.id, dag.description, dag.params, dag.calendar, dag.max_active_runs, dag.max_active_tasks,
               dag.concurrency, dag.output, dag.timeout, dag.retention, dag.models, dag.tools, dag.agents,
               dag.tasks, dag.notify, triggers_of(dag), dag.secret_names.secrets, dag.secret_names.api_keys);
  return std::move(outliner.out);
}

}  // namespace perdure
