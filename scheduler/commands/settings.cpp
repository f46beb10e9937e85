#include "scheduler/commands/settings.hpp"

#include "operators/secrets/settings.hpp"

#include <fmt/core.h>

namespace perdure {

SettingSource SettingSource::of(const Runtime& runtime, const HostMode& mode) {
  const bool has_daemon = mode.is_daemon || runtime.coordinator().has_daemon();
  return {runtime.environment().snapshot(), mode.daemon_had_env_file && !has_daemon};
}

Result<JsonObject> SettingSource::read_or_keep(const Dag& dag, const Json& kept) const {
  Environment::Variables known = *variables;
  if (const JsonObject* stored = kept.if_object()) {
    for (const auto& setting : *stored)
      known.emplace(std::string(setting.key()), json_to_text(setting.value()));
  }
  return read_settings(dag.secret_names, known);
}

Result<void> SettingSource::check_are_known(const Dag& dag, const JsonObject& kept) const {
  if (!lacks_env_file) return {};
  for (const auto& [name, is_needed] : dag.secret_names.settings) {
    if (variables->contains(name) || kept.contains(name)) continue;
    return Error{errors::kUsage,
                 fmt::format("the DAG reads env.{0}, which is not set here but may be in the daemon's "
                             "--env-file; start `perdure serve`, or set {0} for this command",
                             name)};
  }
  return {};
}

}  // namespace perdure
