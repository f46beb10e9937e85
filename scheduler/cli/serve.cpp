#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <thread>

#include "scheduler/cli/actions.hpp"
#include "scheduler/host/env_file.hpp"
#include "scheduler/host/shared_store.hpp"
#include "scheduler/http/tcp_socket.hpp"
#include "scheduler/views/links.hpp"

namespace perdure {
namespace {

Result<void> check_tokens_stay_private(const DaemonOptions& options, bool no_tls) {
  if (no_tls && (options.tls || !options.listen))
    return Error{errors::kUsage, "--no-tls goes with --listen, in place of --tls-cert and --tls-key"};
  if (no_tls || options.tls || !options.listen) return {};
  PERDURE_ASSIGN(const bool is_loopback, is_loopback_address(*options.listen));
  if (is_loopback) return {};
  return Error{
      errors::kUsage,
      fmt::format("on {} tokens would cross the network in the clear; add --tls-cert and --tls-key, or "
                  "--no-tls if that network is trusted",
                  *options.listen)};
}

Result<DaemonOptions> daemon_options(const Arguments& arguments) {
  const std::optional<std::string> folder = arguments.one("--dags");
  if (!folder)
    return Error{errors::kUsage, "serve needs --dags DIR; `perdure init DIR` writes a project to start from"};
  std::error_code error;
  if (!std::filesystem::is_directory(*folder, error)) {
    return Error{errors::kUsage, fmt::format("--dags {}: there is no such folder", *folder)};
  }
  DaemonOptions options{
      .dags_folder =
          (std::filesystem::absolute(*folder, error) / "").lexically_normal().parent_path().string(),
      .listen = arguments.one("--listen"),
      .env_file = arguments.one("--env-file")};
  if (arguments.has("--tls-cert") || arguments.has("--tls-key")) {
    if (!options.listen || !arguments.has("--tls-cert") || !arguments.has("--tls-key")) {
      return Error{errors::kUsage, "TLS needs all of --listen, --tls-cert and --tls-key"};
    }
    options.tls = TlsFiles{*arguments.one("--tls-cert"), *arguments.one("--tls-key")};
  }
  PERDURE_TRY(check_tokens_stay_private(options, arguments.has("--no-tls")));
  if (const std::optional<std::string> given = arguments.one("--public-url")) {
    if (!options.listen) return Error{errors::kUsage, "--public-url needs --listen, which serves the page"};
    PERDURE_ASSIGN(options.public_url, checked_page_url(*given));
  }
  PERDURE_ASSIGN(const auto queue_size, number_option(arguments, "--queue-size"));
  if (queue_size == 0U) return Error{errors::kUsage, "--queue-size must be at least 1"};
  if (queue_size) options.queue_size = *queue_size;
  PERDURE_ASSIGN(const auto capacity, number_option(arguments, "--capacity"));
  if (capacity) options.capacity = *capacity;
  return options;
}

bool is_served_by_daemon(const std::string& data_directory) {
  const auto response = make_api_client({.socket_path = socket_path_in(data_directory)})
                            ->call({.method = "GET", .path = {"healthz"}});
  const auto health = parse_json(response ? response->body : "");
  return health && field(*health, "daemon") == true && json_text(*health, "status") == "ok";
}

// A foreground command lets the store go when its runs have stopped, and a daemon that drains does too.
Result<std::unique_ptr<Host>> open_when_free(const HostOptions& options, const DaemonLog& log) {
  for (bool told = false;; told = true) {
    const auto checked =
        options.store_url.empty() ? Result<void>() : check_nothing_left_behind(options.data_directory);
    auto host = checked ? Host::open(options) : checked.error();
    if (host || host.error().type != errors::kStoreBusy) return host;
    if (is_served_by_daemon(options.data_directory)) {
      return Error{
          errors::kStoreBusy,
          fmt::format("another daemon already serves {}; stop it, or name another folder with --data",
                      options.data_directory)};
    }
    if (!told) log.write(LogLevel::kInfo, "waiting", "another process holds " + options.data_directory);
    std::this_thread::sleep_for(std::chrono::milliseconds(told ? 200 : 20));
  }
}

Result<void> read_sharing_options(const Arguments& arguments, HostOptions& options) {
  if (const auto file = arguments.one("--env-file"); file && !arguments.has("--store")) {
    PERDURE_ASSIGN(const Environment::Variables variables, read_env_file(*file));
    if (const std::string_view url = variable_of(variables, kStoreVariable); !url.empty())
      options.store_url = url;
  }
  if (options.store_url.empty() && (arguments.has("--capacity") || arguments.has("--lease")))
    return Error{errors::kUsage, "--capacity and --lease are for daemons that share a --store"};
  if (const std::optional<std::string> lease = arguments.one("--lease")) {
    PERDURE_ASSIGN(options.daemon->lease, parse_duration(*lease));
  }
  if (options.daemon->lease >= std::chrono::seconds(1) && options.daemon->lease <= std::chrono::hours(1))
    return {};
  return Error{errors::kUsage, "--lease must be from 1s to 1h"};
}

Result<std::unique_ptr<Host>> join_again(const HostOptions& options, const DaemonLog& log) {
  for (std::string told;;) {
    exit_on_stop_signals();
    auto host = Host::open(options);
    if (host || (host.error().type != errors::kConnection && host.error().type != errors::kStore))
      return host;
    if (std::exchange(told, host.error().message) != host.error().message)
      log.write(LogLevel::kWarning, "waiting", told);
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
  }
}

}  // namespace

Result<ExitCode> do_serve(Session& session, const Arguments& arguments) {
  if (arguments.has("--server")) return Error{errors::kUsage, "serve takes --listen HOST:PORT, not --server"};
  const auto format =
      from_name<LogFormat>(arguments.one("--log-format").value_or(session.console.json ? "json" : "text"));
  if (!format) return Error{errors::kUsage, "--log-format takes text or json"};
  DaemonLog log(*format);
  HostOptions options = session.folder_and_store();
  PERDURE_ASSIGN(options.daemon, daemon_options(arguments));
  PERDURE_TRY(read_sharing_options(arguments, options));
  options.daemon->log = &log;
  std::error_code ignored;
  options.daemon->data_directory = std::filesystem::absolute(options.data_directory, ignored).string();
  options.on_signal = [&log, grace = options.runtime.grace](bool again) {
    log.write(LogLevel::kInfo, "draining",
              again ? "ending the running calls now"
                    : fmt::format("running calls get {} to finish", format_duration(grace)));
  };
  options.on_notify_trouble = [&log](const NotifyTrouble& trouble) {
    const LogLevel level = trouble.kind == NotifyTrouble::Kind::kLost ? LogLevel::kError : LogLevel::kWarning;
    log.write(level, "notification", trouble.message, trouble.fields);
  };
  options.runtime.on_fatal = [&log](const Error& error) {
    log.write_last("fatal", error.message + "; nothing more was done");
    std::_Exit(static_cast<int>(ExitCode::kFailed));
  };
  PERDURE_ASSIGN(std::unique_ptr<Host> host, open_when_free(options, log));
  for (auto stopped = host->wait_for_stop(); !stopped; stopped = host->wait_for_stop()) {
    log.write(LogLevel::kError, "lease_lost",
              stopped.error().message + ". Its calls are ended, and it joins again");
    if (const std::string url = host->url(); !url.empty())
      options.daemon->listen = url.substr(url.find("//") + 2);
    host.reset();
    PERDURE_ASSIGN(host, join_again(options, log));
  }
  host.reset();
  log.write(LogLevel::kInfo, "stopped",
            options.store_url.empty() ? "unfinished runs go on at the next start"
                                      : "unfinished runs go on in any other daemon");
  if (session.console.json) session.console.print(JsonObject{{"stopped", true}}, {});
  return ExitCode::kDone;
}

}  // namespace perdure
