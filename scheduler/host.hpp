#pragma once

#include <functional>
#include <memory>
#include <string>

#include "scheduler/daemon/daemon.hpp"

namespace perdure {

struct HostOptions {
  std::string data_directory;
  bool takes_work = true;  // If not, it serves reads and refuses changes.
  RuntimeOptions runtime;
  // SIGINT or SIGTERM arrived: for the first time, or again. Called on the loop's thread.
  std::function<void(bool again)> on_signal;
  Notifier::Report on_notify_trouble;   // Called on the loop's thread.
  std::optional<DaemonOptions> daemon;  // A daemon takes SIGHUP as the sign to reload.
};

// The process's hold on a data folder: the store, the runtime, and the API on the folder's socket, all on a
// thread of their own. A host that takes work drains on SIGINT and SIGTERM, and kills on a second one.
class Host {
 public:
  // Creates the folder if need be. errors::kStoreBusy if another process holds it.
  static Result<std::unique_ptr<Host>> open(const HostOptions& options);

  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  // Waits until every run that was handed to this process has stopped, then lets the store go.
  ~Host();

  // Blocks until a signal has told the host to drain.
  void wait_for_stop() const;
  // Blocks until the runs have stopped and the notifications that are due have had their grace period.
  void wait_until_done() const;

 private:
  struct Parts;
  explicit Host(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

std::string socket_path_in(const std::string& data_directory);
bool has_store(const std::string& data_directory);

}  // namespace perdure
