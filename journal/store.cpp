#include "journal/store.hpp"

namespace perdure {

Result<std::vector<StoredRecord>> Store::read_all(std::string_view run_id) const {
  PERDURE_ASSIGN(std::optional<Trail> trail, read_trail(run_id));
  if (!trail) return std::vector<StoredRecord>();
  for (const StoredRecord& record : trail->records) PERDURE_TRY(verify_record(run_id, record));
  return std::move(trail->records);
}

}  // namespace perdure
