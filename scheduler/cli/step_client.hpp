#pragma once

// How `perdure step` reaches the engine.

#include <memory>

#include "scheduler/cli/session.hpp"

namespace perdure {

// For the command of a step: the number of that step.
inline constexpr const char* kWithinStepVariable = "PERDURE_STEP_WITHIN";

class StepClient {
 public:
  // Whether this is the process of a task, or descends from one.
  static bool is_in_task();
  static Result<StepClient> open();

  Result<Json> post(ApiPath path, const JsonObject& body) const;
  // Posts an intent until the verdict is not `later`.
  Result<Json> begin(const ApiPath& path, JsonObject intent) const;
  // While it lives, the engine hears of it if this process is killed.
  Result<std::unique_ptr<EventReader>> hold(const std::string& step) const;

 private:
  explicit StepClient(std::unique_ptr<ApiClient> client) : client_(std::move(client)) {}

  std::unique_ptr<ApiClient> client_;
};

// For the verdict `wait`.
ExitCode report_pause(const Console& console, const Json& reply);
// For a reply that says `rejected`.
Error step_rejection(std::string_view name, const Json& reply);

}  // namespace perdure
