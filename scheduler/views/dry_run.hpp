#pragma once

#include "engine/run/reopen.hpp"

namespace perdure {

// What a retry or clear would do, found by doing it to a copy of the run whose records and effects are
// thrown away. The copy is spoilt afterwards.
JsonObject dry_run_view(Run& copy, const ReopenPlan& plan, Timestamp now);

}  // namespace perdure
