#include "scheduler/api/served_settings.hpp"

#include <fmt/core.h>

#include "scheduler/coordination/peers.hpp"

namespace perdure {
namespace {

constexpr const char* kEnvFileCell = "serve/env_file";

}  // namespace

Result<void> remember_env_file(Runtime& runtime, bool has_one) {
  PERDURE_ASSIGN(const Json had_one, runtime.cells().get(kEnvFileCell));
  if (had_one.is_null() != has_one) return {};
  return runtime.cells().edit(kEnvFileCell,
                              [has_one](const Json& /*before*/) { return has_one ? Json(true) : Json(); });
}

Result<void> check_settings_are_known(Service& service, const Dag& dag, const JsonObject& kept) {
  Runtime& runtime = service.runtime;
  if (service.is_daemon || (runtime.peers() != nullptr && runtime.peers()->has_daemon())) return {};
  const Environment::Snapshot variables = runtime.environment().snapshot();
  for (const auto& [name, is_needed] : dag.secret_names.settings) {
    if (variables->contains(name) || kept.contains(name)) continue;
    PERDURE_ASSIGN(const Json had_env_file, runtime.cells().get(kEnvFileCell));
    if (had_env_file.is_null()) return {};
    return Error{errors::kUsage,
                 fmt::format("the DAG reads env.{0}, which is not set here but may be in the daemon's "
                             "--env-file; start `perdure serve`, or set {0} for this command",
                             name)};
  }
  return {};
}

}  // namespace perdure
