#pragma once

#include <memory>
#include <optional>
#include <string>

#include "scheduler/runtime/runtime.hpp"

namespace perdure {

struct RunRequest {
  std::shared_ptr<const Dag> dag;
  std::optional<std::string> id;
  JsonObject params;
  std::optional<std::string> date;
  std::string actor;
  std::optional<Timestamp> tick;  // In place of an id and a date.
  unsigned backfill_runs = 0;
  std::size_t room = SIZE_MAX;  // No run is made while this many are unfinished.
};

struct StartedRun {
  Runtime::RunHandle live;
  bool created = false;
};

// Starts a run. A known id carries that run on instead, unless it is of another DAG, params or date.
Result<StartedRun> start_run(Runtime& runtime, RunRequest request);

// Refuses a request that is not the one that made the run.
Result<void> check_same_run(const Run& run, const RunRequest& request);
// Refuses to set a DAG's run going in a program that embeds the library.
Result<void> check_driver(const Runtime& runtime, Driver driver);
// An errors::kQueueFull if this many more runs would not fit.
Result<void> check_room(const Runtime& runtime, std::size_t room, std::size_t more);

// Such as refunds@2026-03-01T06:00:00Z. Creating a run is atomic, so a tick makes one at most.
std::string tick_run_id(std::string_view dag, Timestamp tick);
// Its state, if it exists, without loading it.
Result<std::optional<RunState>> state_of_run(const Runtime& runtime, std::string_view id);

// Such as refunds-20260301-060000-9f3a1c07.
std::string make_run_id(std::string_view dag, Timestamp now);

// As hexadecimal digits, from the system's generator.
std::string random_hex(std::size_t bytes);

}  // namespace perdure
