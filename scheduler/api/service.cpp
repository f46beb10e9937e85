#include "scheduler/api/service.hpp"

#include "scheduler/services/triggers/trigger_services.hpp"

namespace perdure {
namespace {

constexpr const char* kQueueSizeKey = "serve/queue_size";
constexpr const char* kEnvFileKey = "serve/env_file";

}  // namespace

Service::Service(Runtime& owner)
    : runtime(owner),
      reads(owner),
      files(reads, [this](const std::string& id, const DagFiles::DagDone& done) { done(catalog.find(id)); }),
      executor(owner, *this, reads, files),
      commands(owner, *this, reads, files, executor),
      dry_runs(owner, *this, reads, files),
      events(owner),
      waits(owner, reads),
      notifier(owner),
      tokens(owner,
             [this](const std::string& revoked) {
               events.end_streams_of(revoked);
               waits.refuse_those_of(revoked);
             }),
      pools(owner, "pool/"),
      timetable(owner, executor),
      timers(owner, executor),
      maintenance(owner),
      purger(owner, maintenance, notifier, timers),
      retention(owner, purger),
      catalog(owner, timetable, retention),
      turns(owner),
      jobs(owner, executor),
      signals(owner, jobs, turns),
      children(owner, *this, reads, catalog, jobs, turns),
      concurrency_keys(owner, jobs, turns),
      sessions(owner, jobs, turns),
      triggers(std::make_shared<TriggerServices>(owner, *this, reads, executor, catalog, timetable, jobs,
                                                 turns, signals)),
      usage(owner),
      metrics(owner, catalog, notifier, usage),
      changes(owner),
      statuses(owner, reads, waits),
      runs(commands, dry_runs, statuses),
      backfills(owner, *this, reads, files, commands, executor, changes) {
  runtime.observe(timers);
  runtime.observe(jobs);
  runtime.observe(signals);
  runtime.observe(children);
  runtime.observe(concurrency_keys);
  runtime.observe(sessions);
  runtime.observe(usage);
  runtime.observe(notifier);
  runtime.observe(events);
  runtime.observe(waits);
  runtime.observe(metrics);
  runtime.observe(timetable);
  runtime.observe(retention);
  pools.follow([this](const std::string& name) { size_pool(name); });
  timetable.on_pause_elsewhere([this] { events.tell_of_dags(); });
}

Result<void> Service::load() {
  PERDURE_TRY(tokens.load());
  PERDURE_TRY(pools.load());
  PERDURE_TRY(catalog.load());
  PERDURE_TRY(triggers->load());
  PERDURE_TRY(retention.load(catalog));
  for (const std::string& name : pools.names()) size_pool(name);
  PERDURE_ASSIGN(const Json env_file, read_metadata(runtime.store(), kEnvFileKey));
  daemon_had_env_file = !env_file.is_null();
  PERDURE_ASSIGN(const Json of_daemons, read_metadata(runtime.store(), kQueueSizeKey));
  if (of_daemons.is_int64() && runtime.coordinator().is_shared())
    queue_size = static_cast<std::size_t>(of_daemons.get_int64());
  return {};
}

void Service::size_queue(std::size_t size) {
  queue_size = size;
  if (runtime.coordinator().is_shared()) runtime.write(metadata_write(kQueueSizeKey, size));
}

void Service::note_env_file(bool has_one) {
  if (std::exchange(daemon_had_env_file, has_one) != has_one)
    runtime.write(metadata_write(kEnvFileKey, has_one ? Json(true) : Json()));
}

void Service::keep_time(const std::function<void(const Error&)>& on_error) {
  timers.keep_time(on_error, queue_size);
  jobs.take_left_over(on_error);
  sweeper_.emplace(runtime);
}

void Service::size_pool(const std::string& name) {
  boost::json::error_code ignored;
  runtime.steer([&](Dispatcher& dispatcher) {
    dispatcher.size_pool(name, pools.get(name).to_number<std::size_t>(ignored));
  });
}

}  // namespace perdure
