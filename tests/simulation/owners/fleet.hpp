#pragma once

#include <array>

#include "tests/simulation/onlooker.hpp"
#include "tests/simulation/owners/database.hpp"
#include "tests/simulation/workload.hpp"

namespace perdure {

// Three machines, each with the production runtime and API as a daemon, which die, stall and start again.
class Fleet {
 public:
  static constexpr std::size_t kMachines = 3;

  Fleet(SimulatedDatabase& database, Workload workload);
  Fleet(const Fleet&) = delete;
  Fleet& operator=(const Fleet&) = delete;
  ~Fleet();

  void pass(Duration time);
  // Crashes, stalls, stops or deafens one of them.
  void strike();

  // `on_reply` runs later, or never if the process is gone first.
  void send(std::size_t machine, std::string method, const std::string& path, const JsonObject& body,
            std::function<void(int status, Json body)> on_reply = {}, std::string user = kSimulatedUser);
  bool owes_replies() const;
  // Once all has ended, no lock or slot may be left.
  void audit() const;

 private:
  struct Process;

  void crash(std::size_t machine, Duration downtime);
  // As with SIGSTOP, or while its loop waits for a database that it cannot reach.
  void stall(std::size_t machine, Duration time);
  // As on SIGTERM.
  void stop(std::size_t machine);
  // It misses the notices of this time.
  void deafen(std::size_t machine, Duration time);
  void start(std::size_t machine);
  void end(std::size_t machine, Duration downtime);
  void take_turn(std::size_t machine);

  SimulatedDatabase& database_;
  Chronicle& chronicle_ = database_.chronicle;
  const Workload workload_;
  const Duration longest_commit_;
  std::array<std::unique_ptr<Process>, kMachines> processes_;
};

}  // namespace perdure
