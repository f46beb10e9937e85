#pragma once

// With no daemon running, a command lacks the variables of the daemon's env file. A setting that looks unset
// to it may be set there, so it must not fall to its default: that could pass an approval by.

#include "scheduler/commands/host_mode.hpp"
#include "scheduler/runtime/runtime.hpp"

namespace perdure {

// What a DAG's `env.NAME` is read from, at one moment. Any thread may use it.
struct SettingSource {
  static SettingSource of(const Runtime& runtime, const HostMode& mode);

  // Refuses a DAG that reads a setting whose value only the stopped daemon knows. `kept` need not be set.
  Result<void> check_are_known(const Dag& dag, const JsonObject& kept = {}) const;
  // The DAG's settings. One that is not set here keeps the value that a run had, and not its default.
  Result<JsonObject> read_or_keep(const Dag& dag, const Json& kept) const;

  Environment::Snapshot variables;
  bool lacks_env_file = false;
};

}  // namespace perdure
