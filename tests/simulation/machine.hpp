#pragma once

#include "tests/simulation/unreliable_disk.hpp"

namespace perdure {

// The production engine, runtime and API in a process that dies and is started again.
class Machine {
 public:
  explicit Machine(Stage& stage);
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
            std::function<void(int status, Json body)> on_reply);
  bool owes_replies() const;

 private:
  struct Process;

  void start(Timestamp now);
  void serve();

  Stage& stage_;
  SimulatedDisk disk_;
  std::unique_ptr<Process> process_;
};

}  // namespace perdure
