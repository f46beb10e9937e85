#pragma once

#include "tests/simulation/unreliable_disk.hpp"
#include "tests/simulation/workload.hpp"

namespace perdure {

// The production engine, runtime and API in a process that dies and is started again.
class Machine {
 public:
  // Without a workload, it has the stage's own world and no folder of DAGs.
  explicit Machine(Stage& stage, Workload workload = {});
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine();

  // Lets the time pass. If the process dies meanwhile, the rest is downtime, and another is started.
  void pass(Duration time);
  void crash(Duration downtime);
  // As on SIGTERM. A second one kills its calls at once.
  void stop();

  // `on_reply` runs later, or never if the process dies first.
  void send(std::string method, const std::string& path, std::string body,
            std::function<void(int status, Json body)> on_reply, std::string user = kSimulatedUser);
  bool owes_replies() const;
  // Whether its process is a daemon, and has not been told to stop.
  bool is_serving() const;

 private:
  struct Process;

  void start(Timestamp now);
  void serve();

  Stage& stage_;
  const Workload workload_;
  SimulatedDisk disk_;
  std::unique_ptr<Process> process_;
};

}  // namespace perdure
