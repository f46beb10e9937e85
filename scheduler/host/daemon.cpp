#include "scheduler/host/daemon.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "scheduler/host/env_file.hpp"
#include "scheduler/services/triggers/trigger_services.hpp"
#include "scheduler/views/links.hpp"
#include "scheduler/web/page.hpp"

namespace perdure {
namespace {

// Of one variable of the env file, as it is rotated. Each one slows masking.
constexpr std::size_t kValuesKeptMasked = 100;

void log_retention(const DaemonLog& log, const Result<PurgeReport>& report) {
  if (!report) {
    log.write(LogLevel::kError, "retention", report.error().message);
    return;
  }
  if (report->purged > 0)
    log.write(LogLevel::kInfo, "retention", "purged " + count_of(report->purged, "run"),
              {{"purged", report->purged}});
  if (report->refused == 0) return;
  log.write(LogLevel::kWarning, "retention",
            fmt::format("{} cannot be purged yet; the first: {}", count_of(report->refused, "run"),
                        report->refused_runs.front().second.message),
            {{"refused", report->refused}});
}

bool has_webhook(const Dag* dag) {
  return dag != nullptr &&
         std::ranges::count(triggers_of(*dag), std::string_view("webhook"), &TriggerDef::kind) > 0;
}

}  // namespace

Daemon::Daemon(DaemonOptions options, Service& service, Environment& environment)
    : options_(std::move(options)),
      service_(service),
      environment_(environment),
      inherited_(environment.snapshot()) {}

Result<void> Daemon::start(HttpServer& server) {
  const DaemonLog& log = *options_.log;
  PERDURE_TRY(load_environment());
  JsonObject facts;
  std::string where;
  std::string page_url = options_.public_url.value_or("");
  if (options_.listen) {
    PERDURE_ASSIGN(const std::string url, server.listen_tcp(*options_.listen, options_.tls));
    facts["url"] = url_ = url;
    where = ", on " + url;
    if (has_page()) page_url = options_.public_url.value_or(page_url_at(url));
  }
  service_.notifier.link_to(page_url);
  tell_how_to_get_in(page_url);
  const bool is_shared = service_.runtime.coordinator().is_shared();
  service_.is_daemon = true;
  service_.size_queue(options_.queue_size);
  service_.runtime.observe(*options_.log);
  service_.timetable.keep_time(
      [&log](const Error& error) { log.write(LogLevel::kError, "tick", error.message); });
  service_.keep_time([&log](const Error& error) { log.write(LogLevel::kError, "timer", error.message); });
  service_.triggers->start(
      [&log](const Error& error) { log.write(LogLevel::kError, "trigger", error.message); });
  service_.note_env_file(options_.env_file.has_value());
  auto scanner = service_.catalog.adopt(options_.dags_folder);

  PERDURE_ASSIGN(watcher_, FolderWatcher::start(service_.runtime.loop(), std::move(scanner),
                                                [this](FolderChange change) {
                                                  if (watcher_) {
                                                    take_change(std::move(change), false);
                                                  } else {
                                                    first_scan_ = std::move(change);
                                                  }
                                                }));
  if (!first_scan_.fault.empty()) return Error{errors::kUsage, first_scan_.fault};
  // The folder's limits come before the old runs, and the old runs before the new ticks.
  service_.runtime.steer([&](Dispatcher& dispatcher) {
    for (const ScannedFile& file : first_scan_.changed) {
      if (file.compiled.dag) dispatcher.pin_limits(file.compiled.dag->id, file.compiled.dag);
    }
  });
  std::size_t runs = 0;
  if (is_shared) {
    take_part();
  } else {
    PERDURE_ASSIGN(runs, drive_runs());
  }
  take_change(std::exchange(first_scan_, {}), true);
  if (!is_shared) start_retention();
  store_watch_ = std::make_unique<StoreWatch>(service_.runtime, service_.maintenance, service_.purger,
                                              [&log](const auto& report) { log_retention(log, report); });
  facts["dags"] = service_.catalog.dag_count();
  service_.runtime.when_durable(
      [&log, facts,
       message = fmt::format("serving {} from {}{}; {}", count_of(service_.catalog.dag_count(), "DAG"),
                             options_.dags_folder, where,
                             is_shared ? fmt::format("taking on up to {} of the shared store",
                                                     count_of(options_.capacity, "run"))
                                       : "resuming " + count_of(runs, "run"))] {
        log.write(LogLevel::kInfo, "ready", message, facts);
      });
  return {};
}

void Daemon::tell_how_to_get_in(const std::string& page_url) const {
  const DaemonLog& log = *options_.log;
  const bool has_tokens = !service_.tokens.list().empty();
  if (!page_url.empty()) {
    log.write(LogLevel::kInfo, "page", "the web page is at " + page_url, {{"url", page_url}});
  } else if (has_page() && !has_tokens) {
    log.write(LogLevel::kInfo, "page", "for the web page, add --listen 127.0.0.1:8765");
  }
  if (!options_.listen || has_tokens) return;
  log.write(LogLevel::kWarning, "no_tokens",
            fmt::format("{} needs a token, and there is none yet. As this user, make one with: perdure token "
                        "create owner --role admin --data {}",
                        has_page() ? "signing in, like every request over TCP," : "every request over TCP",
                        shell_word(options_.data_directory)));
}

void Daemon::start_retention() {
  service_.retention.keep_time(
      [&log = *options_.log](const Result<PurgeReport>& report) { log_retention(log, report); });
}

void Daemon::take_part() {
  Runtime& runtime = service_.runtime;
  service_.timetable.allow_for_takeover(options_.lease);
  claims_ = std::make_unique<RunClaims>(
      runtime, options_.capacity, [this](const std::string& run_id, const Error& error) {
        options_.log->write(LogLevel::kError, "run", "cannot be resumed: " + error.message,
                            {{"run_id", run_id}});
      });
  leadership_ = std::make_unique<Leadership>(runtime, service_.timetable, [this] {
    options_.log->write(LogLevel::kInfo, "leading", "this daemon now fires the ticks");
    service_.catalog.restate_retentions();
    start_retention();
  });
}

void Daemon::reload() {
  watcher_->rescan();
  if (!options_.env_file) return;
  if (const auto loaded = load_environment(); loaded) {
    options_.log->write(LogLevel::kInfo, "env_reloaded", "read " + *options_.env_file);
  } else {
    options_.log->write(LogLevel::kError, "env_refused",
                        loaded.error().message + "; the earlier values stay");
  }
}

Result<void> Daemon::load_environment() {
  if (!options_.env_file) return {};
  PERDURE_ASSIGN(Environment::Variables variables, read_env_file(*options_.env_file));
  std::string masked(variable_of(*inherited_, kMaskedNamesVariable));
  if (const auto listed = variables.extract(kMaskedNamesVariable)) masked.append(",").append(listed.mapped());
  const Environment::Snapshot before = environment_.snapshot();
  variables.folder_secrets = before->folder_secrets;
  variables.file_values = before->file_values;
  for (const auto& [name, value] : variables) {
    std::vector<std::string>& values = variables.file_values[name];
    std::erase(values, value);
    values.push_back(value);
    if (values.size() > kValuesKeptMasked) values.erase(values.begin());
  }
  if (!masked.empty()) variables[kMaskedNamesVariable] = masked;
  variables.insert(inherited_->begin(), inherited_->end());
  environment_.replace(std::move(variables));
  return {};
}

Result<std::size_t> Daemon::drive_runs() {
  Runtime& runtime = service_.runtime;
  std::size_t count = 0;
  std::size_t held = 0;
  PERDURE_ASSIGN(const std::vector<RunSummary> runs, list_unfinished_runs(runtime.store()));
  for (const RunSummary& summary : runs) {
    if (driver_of(summary) == Driver::kDag && is_held(summary)) ++held;
    if (!is_for_daemons(summary)) continue;
    if (const auto live = runtime.open_at_start(summary.id)) {
      runtime.drive(**live);
      ++count;
    } else {
      options_.log->write(LogLevel::kError, "run", "cannot be resumed: " + live.error().message,
                          {{"run_id", summary.id}});
    }
  }
  if (held > 0) {
    options_.log->write(
        LogLevel::kWarning, "held",
        fmt::format("a restore holds {}; `perdure resume RUN` or `perdure resume --all` continues them",
                    count_of(held, "run")));
  }
  return count;
}

void Daemon::note_secrets(const FolderChange& change) {
  for (const std::string& path : change.removed) secrets_by_file_.erase(path);
  for (const ScannedFile& file : change.changed) {
    if (file.compiled.dag) secrets_by_file_[file.path] = file.compiled.dag->secret_names;
  }
  Environment::Variables variables = *environment_.snapshot();
  variables.folder_secrets.clear();
  for (const auto& [path, names] : secrets_by_file_) {
    variables.folder_secrets.insert(names.secrets.begin(), names.secrets.end());
    variables.folder_secrets.insert(names.api_keys.begin(), names.api_keys.end());
  }
  environment_.replace(std::move(variables));
}

void Daemon::take_change(FolderChange change, bool is_first) {
  const DaemonLog& log = *options_.log;
  if (!change.fault.empty())
    log.write(LogLevel::kError, "dags", change.fault + "; the DAGs stay as they were");
  for (const std::string& fault : change.unreadable) log.write(LogLevel::kWarning, "dags", fault);
  for (const std::string& path : change.removed) log.write(LogLevel::kInfo, "dags", path + " is gone");
  std::vector<std::string> paths;
  paths.reserve(change.changed.size());
  for (const ScannedFile& file : change.changed) paths.push_back(file.path);
  note_secrets(change);
  service_.catalog.apply(std::move(change));
  if (!is_first) service_.runtime.when_durable([this] { service_.events.tell_of_dags(); });
  for (const std::string& path : paths) {
    const std::vector<Problem> errors = service_.catalog.errors_of(path);
    if (!errors.empty()) {
      const bool goes_on = service_.catalog.dag_of(path) != nullptr;
      log.write(LogLevel::kError, "dags",
                describe(errors.front()) + (goes_on ? " (its last good version runs on)" : ""));
    } else if (!is_first) {
      log.write(LogLevel::kInfo, "dags", "loaded " + path);
    }
    if (!options_.listen && has_webhook(service_.catalog.dag_of(path)))
      log.write(LogLevel::kWarning, "trigger",
                path + " has a webhook, which no sender can reach; add --listen HOST:PORT");
  }
}

}  // namespace perdure
