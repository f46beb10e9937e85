#pragma once

#include <functional>
#include <memory>
#include <string>

#include "scheduler/host/daemon.hpp"
#include "scheduler/host/data_folder.hpp"

namespace perdure {

struct HostOptions {
  std::string data_directory;
  std::string store_url;   // If given, the store is there and not in the folder.
  bool takes_work = true;  // If not, it serves reads and refuses changes.
  RuntimeOptions runtime;
  // SIGINT or SIGTERM arrived: for the first time, or again. Called on the loop's thread.
  std::function<void(bool again)> on_signal;
  Notifier::Report on_notify_trouble;   // Called on the loop's thread.
  std::optional<DaemonOptions> daemon;  // A daemon takes SIGHUP as the sign to reload.
};

// What a program that embeds the library brings to its host.
struct Embedding {
  std::shared_ptr<Environment> environment;
  std::function<std::unique_ptr<Operators>(AsioLoop&)> make_operators;
  std::unique_ptr<Store> store;  // If given, it stands in for the data folder, and there is no socket.
};

// For a daemon that has lost its lease: nothing is running, so a signal to stop needs no grace.
void exit_on_stop_signals();

// The process's hold on a data folder: the store, the runtime, and the API on the folder's socket, all on a
// thread of their own. A host that takes work drains on SIGINT and SIGTERM, and kills on a second one.
class Host {
 public:
  // Creates the folder if need be. errors::kStoreBusy if another process holds it.
  // An embedded host runs no DAGs, leaves signals alone, and outlives a failed write. A daemon outlives the
  // loss of its lease: it stops, and can then be opened anew.
  static Result<std::unique_ptr<Host>> open(const HostOptions& options,
                                            std::optional<Embedding> embedding = std::nullopt);

  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  // Waits until every run that was handed to this process has stopped, and any purge or backup has
  // ended, then lets the store go.
  ~Host();

  // Blocks until a signal has told the host to drain, or a daemon has lost its lease. Then it returns why.
  Result<void> wait_for_stop() const;
  bool is_stopping() const;
  const std::string& socket_path() const;
  // Where a daemon listens over TCP, or "".
  std::string url() const;
  // Blocks until the runs have stopped and the notifications that are due have had their grace period.
  void wait_until_done() const;
  // Runs the job on the host's thread. Any thread may call these three.
  void post(std::function<void(Service&)> job) const;
  bool is_own_thread() const;
  const Store& store() const;

 private:
  struct Parts;
  explicit Host(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace perdure
