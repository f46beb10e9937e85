#pragma once

#include <memory>
#include <optional>
#include <string>

#include "journal/postgres/postgres_store.hpp"
#include "operators/environment.hpp"
#include "scheduler/api/service.hpp"
#include "scheduler/host/daemon_log.hpp"
#include "scheduler/http/server.hpp"
#include "scheduler/services/folder/folder_watcher.hpp"
#include "scheduler/services/leadership.hpp"
#include "scheduler/services/maintenance/store_watch.hpp"
#include "scheduler/services/run_claims.hpp"

namespace perdure {

inline constexpr std::size_t kDefaultCapacity = 1000;

struct DaemonOptions {
  std::string dags_folder;
  std::string data_directory;  // Absolute.
  std::optional<std::string> listen;
  std::optional<std::string> public_url;  // As checked_page_url gives it.
  std::optional<TlsFiles> tls;
  std::optional<std::string> env_file;
  std::size_t queue_size = Limits::kUnfinishedRuns;
  std::size_t capacity = kDefaultCapacity;  // In a shared store.
  Duration lease = kDefaultLease;
  DaemonLog* log = nullptr;  // Outlives the daemon.
};

// What `serve` adds to a host: the watched folder, the ticks, the unfinished runs, and TCP.
class Daemon {
 public:
  Daemon(DaemonOptions options, Service& service, Environment& environment);

  // Before the loop runs. Whatever can be refused comes before any run is touched.
  Result<void> start(HttpServer& server);
  // Reads the env file and the folder again.
  void reload();
  // Where it listens over TCP, or "".
  const std::string& url() const { return url_; }

 private:
  void tell_how_to_get_in(const std::string& page_url) const;
  void take_part();
  void start_retention();
  Result<void> load_environment();
  Result<std::size_t> drive_runs();
  // Keeps Variables::folder_secrets up to date.
  void note_secrets(const FolderChange& change);
  void take_change(FolderChange change, bool is_first);

  DaemonOptions options_;
  Service& service_;
  Environment& environment_;
  const Environment::Snapshot inherited_;
  std::unique_ptr<FolderWatcher> watcher_;
  FolderChange first_scan_;
  ByName<SecretNames> secrets_by_file_;
  std::string url_;
  std::unique_ptr<RunClaims> claims_;
  std::unique_ptr<Leadership> leadership_;
  std::unique_ptr<StoreWatch> store_watch_;
};

}  // namespace perdure
