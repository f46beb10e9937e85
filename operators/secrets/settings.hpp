#pragma once

#include "engine/base/json.hpp"
#include "engine/dag/definition.hpp"
#include "operators/environment.hpp"

namespace perdure {

// What a DAG's expressions see as `env`, and its run stores. errors::kUsage for a variable that is known to
// be a secret or to hold one, or that is needed and not set.
Result<JsonObject> read_settings(const SecretNames& names, const Environment::Variables& variables);

}  // namespace perdure
