#pragma once

// `for_each`: from a list to instances, and from their endings to their task's.

#include "engine/state/decision.hpp"

namespace perdure {

// Begins a `for_each` task that may run. An empty list skips it, and one that cannot be used fails it.
void expand(Decision& decision, Task& group);

// Ends one whose instances have all ended.
void conclude_group(Decision& decision, Task& group);

}  // namespace perdure
