#pragma once

// With no daemon running, a command lacks the variables of the daemon's env file. A setting that looks unset
// to it may be set there, so it must not fall to its default: that could pass an approval by.

#include "engine/dag/definition.hpp"
#include "scheduler/api/service.hpp"

namespace perdure {

// A daemon says so as it starts.
Result<void> remember_env_file(Runtime& runtime, bool has_one);

// Refuses a DAG that reads a setting whose value only the stopped daemon knows. `kept` need not be set.
Result<void> check_settings_are_known(Service& service, const Dag& dag, const JsonObject& kept = {});

}  // namespace perdure
