#include "engine/dag/draft.hpp"

#include <fmt/core.h>

namespace perdure {

void TemplateReads::add(const TemplateReads& more) {
  tasks.insert(tasks.end(), more.tasks.begin(), more.tasks.end());
  if (!item) item = more.item;
}

bool DagDraft::inherit(std::size_t values, const DocField& field) {
  if (inherited > Limits::kDocumentValues) return false;
  inherited += values;
  if (inherited <= Limits::kDocumentValues) return true;
  field.error_at_key(
      fmt::format("takes the DAG past {} values that tasks inherit from defaults and agents; split the DAG",
                  Limits::kDocumentValues));
  return false;
}

}  // namespace perdure
