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
};

struct StartedRun {
  Runtime::RunHandle live;
  bool created = false;
};

// Starts a run. A known id carries that run on instead, unless it is of another DAG, params or date.
Result<StartedRun> start_run(Runtime& runtime, RunRequest request);

// Such as refunds-20260301-060000-9f3a1c07.
std::string make_run_id(std::string_view dag, Timestamp now);

// As hexadecimal digits, from the system's generator.
std::string random_hex(std::size_t bytes);

}  // namespace perdure
