#include "engine/state/undo.hpp"

#include <algorithm>

namespace perdure {

const TaskDef& undo_task_def() {
  static const TaskDef kUndo{.id = "@undo",
                             .work = UndoWork(),
                             .output = OutputFormat::kNone,
                             .interrupts = {.mode = OnInterrupt::kWait}};
  return kUndo;
}

std::size_t RunUndo::count(EffectMark mark) const {
  return static_cast<std::size_t>(
      std::ranges::count_if(effects, [&](const auto& effect) { return effect.second.mark == mark; }));
}

}  // namespace perdure
