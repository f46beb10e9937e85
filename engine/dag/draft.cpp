#include "engine/dag/draft.hpp"

#include <fmt/core.h>

namespace perdure {

bool DagDraft::inherit(std::size_t values, const DocField& field) {
  if (inherited > kDocumentValues) return false;
  inherited += values;
  if (inherited <= kDocumentValues) return true;
  field.error_at_key(
      fmt::format("takes the DAG past {} values that tasks inherit from defaults and agents; split the DAG",
                  kDocumentValues));
  return false;
}

}  // namespace perdure
