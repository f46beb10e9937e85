#pragma once

#include "engine/dag/draft.hpp"
#include "engine/dag/section.hpp"

namespace perdure {

// Reads `schedule`, `timezone`, `start_date`, `end_date` and `catchup`. The params have been read.
void read_calendar(DagDraft& draft, DocSection& top);

}  // namespace perdure
