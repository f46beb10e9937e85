#include "journal/postgres/erase.hpp"

#include <algorithm>
#include <span>

#include "journal/erasure.hpp"

namespace perdure {
namespace {

// Of each run in $5, erases up to $1 records that come after the position ($2, $3, $4) in the primary key. It
// returns the last position that it reached. With generic plans, only row addresses keep the update from
// scanning the whole run.
constexpr const char* kEraseRecords = R"(
  WITH piece AS (
    SELECT r.*, r.sequence <= u.through AS is_purged FROM unnest($5, $6) AS u(run, through), LATERAL (
      SELECT ctid AS address, channel, indexed_task, sequence FROM perdure.records
        WHERE run = u.run AND (channel, indexed_task, sequence) > ($2, $3, $4)
        ORDER BY channel, indexed_task, sequence LIMIT $1) AS r
  ), erased AS (
    UPDATE perdure.records SET salt = NULL, content = NULL
      WHERE ctid = ANY (ARRAY(SELECT address FROM piece WHERE is_purged)) AND content IS NOT NULL
  )
  SELECT channel, indexed_task, sequence FROM piece ORDER BY 1 DESC, 2 DESC, 3 DESC LIMIT 1
)";

// Either runs that fit in one statement together, or one large run.
Result<void> erase_rows_of(const PgLink& link, std::span<const Erasure> erasures) {
  PgTable runs;
  for (const Erasure& erasure : erasures) runs.add({erasure.run_id, erasure.through});
  PgRows reached;
  do {
    const auto part = [&](int column) { return reached.size() == 0 ? 0 : reached.number(0, column); };
    PgStatement statement(kEraseRecords, {kRecordsErasedPerCommit, part(0), part(1), part(2)});
    statement.add(runs);
    PERDURE_ASSIGN(reached, link.run(statement));
  } while (erasures.size() == 1 && reached.size() > 0);
  return {};
}

// How many of the first erasures go into one call of erase_rows_of. A purge's own records count too, and
// there are few of them, so half the bound leaves each run room for those.
std::size_t erasures_that_fit(std::span<const Erasure> erasures) {
  std::size_t count = 0;
  std::uint64_t records = 0;
  while (count < erasures.size() && (records += erasures[count].through) <= kRecordsErasedPerCommit / 2)
    ++count;
  return std::max<std::size_t>(count, 1);
}

Result<void> delete_metadata(const PgLink& link, std::span<const std::string> names) {
  while (!names.empty()) {
    const std::size_t count = std::min(names.size(), kRecordsErasedPerCommit);
    PgTable page;
    for (const std::string& name : names.first(count)) page.add({name});
    PgStatement statement("DELETE FROM perdure.cells WHERE name = ANY ($1)");
    statement.add(page);
    PERDURE_TRY(link.run(statement));
    names = names.subspan(count);
  }
  return {};
}

}  // namespace

Result<void> erase_purged_rows(const Store& store, const PgLink& link) {
  PERDURE_ASSIGN(const std::vector<Erasure> erasures, pending_erasures(store));
  PERDURE_ASSIGN(const auto unreclaimed, store.metadata(kUnreclaimedKey));
  if (erasures.empty() && !unreclaimed) return {};
  for (std::span rest(erasures); !rest.empty();) {
    const std::size_t count = erasures_that_fit(rest);
    PERDURE_TRY(erase_rows_of(link, rest.first(count)));
    rest = rest.subspan(count);
  }
  // It skips the pages that nothing has changed since the last one.
  PERDURE_TRY(link.run(PgStatement("VACUUM perdure.records, perdure.cells, perdure.messages")));
  std::vector<std::string> finished{std::string(kUnreclaimedKey)};
  for (const Erasure& erasure : erasures) finished.push_back(erasure_key(erasure.run_id));
  return delete_metadata(link, finished);
}

}  // namespace perdure
