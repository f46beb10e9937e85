#include "scheduler/services/triggers/trigger_services.hpp"

namespace perdure {
namespace {

constexpr std::size_t kWebhookThreads = 2;

}  // namespace

TriggerServices::TriggerServices(Runtime& runtime, const HostMode& mode, RequestReads& reads,
                                 Executor& executor, Catalog& catalog, Timetable& timetable, Jobs& jobs,
                                 Turns& turns, Signals& signals)
    : timetable_(timetable),
      threads_(make_side_threads(runtime.loop(), kWebhookThreads)),
      deliveries_(runtime),
      held_(runtime, mode, executor, catalog, timetable, jobs, turns, deliveries_),
      intake_(runtime, mode, executor, timetable, turns, signals, deliveries_, held_),
      webhooks_(runtime, *threads_, intake_, deliveries_),
      endings_(runtime, reads, catalog, jobs, intake_),
      files_(runtime, timetable, intake_, deliveries_) {
  runtime.observe(endings_);
  catalog.on_change(
      [this](const std::string& id, const std::shared_ptr<const Dag>& dag) { set_dag(id, dag); });
}

void TriggerServices::start(std::function<void(const Error&)> on_error) {
  is_started_ = true;
  deliveries_.report_to(std::move(on_error));
  held_.start();
  endings_.start();
}

void TriggerServices::set_dag(const std::string& id, const std::shared_ptr<const Dag>& dag) {
  // The restore has paused those that its backup knew.
  if (dag && dag->triggers && !endings_.knows(id)) timetable_.pause_if_just_restored(id);
  endings_.set_dag(id, dag.get());
  if (!is_started_) return;
  webhooks_.set_dag(id, dag);
  files_.set_dag(id, dag);
}

}  // namespace perdure
