#include "scheduler/api/metrics.hpp"

#include "engine/replay/limits.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace perdure {
namespace {

using LabelledCounts = std::map<std::string_view, std::uint64_t>;

std::string metric_heading(std::string_view name, std::string_view help) {
  return fmt::format("# HELP perdure_{0} {1}\n# TYPE perdure_{0} {2}\n", name, help,
                     name.ends_with("_total") ? "counter" : "gauge");
}

std::string metric(std::string_view name, std::string_view help, std::uint64_t value) {
  return metric_heading(name, help) + fmt::format("perdure_{} {}\n", name, value);
}

// Label values are names of states and pools, which need no escapes.
std::string metric(std::string_view name, std::string_view help, std::string_view label,
                   const LabelledCounts& counts) {
  std::string text = metric_heading(name, help);
  for (const auto& [value, count] : counts)
    text += fmt::format("perdure_{}{{{}=\"{}\"}} {}\n", name, label, value, count);
  return text;
}

// A series that exists from the start lets rate() see its first rise.
template <class Enum>
LabelledCounts with_zeros(LabelledCounts counts, Enum first) {
  const auto all = names_of(first);
  for (const std::string_view name : std::span(all).subspan(static_cast<std::size_t>(first)))
    counts.try_emplace(name, 0);
  return counts;
}

std::string pool_metrics(const ByName<Dispatcher::PoolUse>& pools) {
  const auto each = [&](std::size_t Dispatcher::PoolUse::* figure) {
    LabelledCounts counts;
    for (const auto& [name, use] : pools) counts[name] = use.*figure;
    return counts;
  };
  return metric("pool_slots", "A pool's size.", "pool", each(&Dispatcher::PoolUse::size)) +
         metric("pool_running", "Tasks that hold a slot of a pool.", "pool",
                each(&Dispatcher::PoolUse::running)) +
         metric("pool_queued", "Queued tasks of a pool.", "pool", each(&Dispatcher::PoolUse::queued));
}

std::string notification_metrics(const Notifier& notifier, std::uint64_t pending) {
  const Notifier::Counts& counts = notifier.counts();
  return metric("notifications_pending", "Notifications that have yet to arrive.", pending) +
         metric("notification_tries_total", "Tries to deliver one.", "outcome",
                {{"delivered", counts.delivered}, {"failed", counts.failed_tries}}) +
         metric("notifications_abandoned_total", "Notifications that will never arrive.", counts.abandoned) +
         metric("notification_template_errors_total", "Notifications that could not be rendered as written.",
                counts.template_errors);
}

// A model's name can be any text.
std::string label_value(std::string_view text) {
  std::string value;
  for (const char c : text) {
    if (c == '\\' || c == '"' || c == '\n') value += '\\';
    value += c == '\n' ? 'n' : c;
  }
  return value;
}

std::string usage_metrics(const UsageTable& totals) {
  Usage all;
  std::string calls = metric_heading("usage_calls_total", "Those answers, by DAG and model.");
  std::string tokens =
      metric_heading("usage_tokens_total", "Their tokens. The cached ones are among the input.");
  std::string cost = metric_heading("usage_cost_total", "Their cost, in the currency of the prices.");
  for (const auto& [key, usage] : totals) {
    all += usage;
    const std::string labels =
        fmt::format(R"(dag="{}",model="{}")", label_value(key.dag), label_value(key.model));
    calls += fmt::format("perdure_usage_calls_total{{{}}} {}\n", labels, usage.model_calls);
    for (const auto& [kind, count] : LabelledCounts{
             {"input", usage.input_tokens}, {"output", usage.output_tokens}, {"cached", usage.cached_tokens}})
      tokens += fmt::format("perdure_usage_tokens_total{{{},kind=\"{}\"}} {}\n", labels, kind, count);
    cost += fmt::format("perdure_usage_cost_total{{{}}} {}\n", labels, amount_of(usage.cost));
  }
  return metric("model_calls_total", "Model answers that were paid for.", all.model_calls) +
         metric("model_tokens_total", "Tokens of those answers.", "direction",
                {{"input", all.input_tokens}, {"output", all.output_tokens}}) +
         calls + tokens + cost;
}

std::string daemon_metric(const Coordinator& coordinator) {
  if (!coordinator.is_shared()) return "";
  const auto daemons = std::ranges::count(coordinator.members(), MemberKind::kDaemon, &Member::kind);
  return metric("daemons", "Daemons that have a lease on the store.", static_cast<std::uint64_t>(daemons));
}

}  // namespace

std::function<void()> Metrics::on_decided(const Run& run, std::span<const Record> records,
                                          std::uint64_t /*sequence*/) {
  records_ += records.size();
  for (const Record& record : records) {
    const auto* finished = std::get_if<StepFinished>(std::get_if<StepRecord>(&record.body));
    if (run.origin.fork) continue;  // Its failures are to wake nobody.
    if (finished != nullptr) ++steps_finished_[name_of(finished->outcome)];
    const auto* state = std::get_if<StateRecord>(&record.body);
    if (const auto* ended = std::get_if<RunEnded>(state); ended != nullptr && !ended->is_repeat)
      ++runs_ended_[name_of(ended->state)];
    if (const auto* ended = std::get_if<TaskEnded>(state)) ++tasks_ended_[name_of(ended->state)];
    if (const auto* raised = std::get_if<InterruptRaised>(state)) ++interrupts_[name_of(raised->kind)];
    if (std::get_if<RetryScheduled>(state) != nullptr) ++retries_;
  }
  return {};
}

Result<StoredFigures> read_stored_figures(const Store& store) {
  StoredFigures figures;
  PERDURE_ASSIGN(figures.runs, store.count(std::nullopt));
  PERDURE_ASSIGN(figures.notifications, count_pending_notifications(store));
  return figures;
}

std::string Metrics::render(const StoredFigures& stored, const ByName<Dispatcher::PoolUse>& pools) const {
  LabelledCounts runs;
  for (const auto& [state, count] : stored.runs) runs[name_of(state)] = count;
  const auto broken = std::ranges::count_if(
      catalog_.files(), [&](const auto& file) { return !catalog_.errors_of(file.first).empty(); });
  const Dispatcher& dispatcher = runtime_.dispatcher();
  return metric("runs", "Runs in the store.", "state", with_zeros(runs, RunState::kQueued)) +
         metric("tasks", "Tasks of the runs that this process drives.", "state",
                {{"queued", dispatcher.queued_tasks()}, {"running", dispatcher.running_tasks()}}) +
         pool_metrics(pools) + metric("dags", "DAGs that can be run.", catalog_.dag_count()) +
         metric("dag_files_broken", "DAG files with errors.", static_cast<std::uint64_t>(broken)) +
         metric("runs_ended_total", "Runs that ended.", "state",
                with_zeros(runs_ended_, RunState::kSuccess)) +
         metric("tasks_ended_total", "Tasks that ended.", "state",
                with_zeros(tasks_ended_, TaskState::kSuccess)) +
         metric("task_retries_total", "Automatic retries.", retries_) +
         metric("steps_total", "Steps that finished live.", "outcome",
                with_zeros(steps_finished_, StepOutcome::kSucceeded)) +
         metric("interrupts_total", "Questions for a person.", "kind",
                with_zeros(interrupts_, InterruptKind::kApproval)) +
         usage_metrics(book_.totals()) + metric("journal_records_total", "Records appended.", records_) +
         notification_metrics(notifier_, stored.notifications) + daemon_metric(runtime_.coordinator());
}

}  // namespace perdure
