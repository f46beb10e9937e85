#include "journal/postgres/writer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/overloaded.hpp"
#include "journal/erasure.hpp"
#include "journal/postgres/reads.hpp"

namespace perdure {

Result<PgBeliefs> PgWriter::beliefs_for(std::span<const Write> writes, bool may_guess) const {
  PgBeliefs beliefs;
  PgTable unknown_runs;
  PgTable unknown_keys;
  const auto note_run = [&](const std::string& id, bool is_new, bool may_be_known) {
    const auto [belief, is_first] = beliefs.runs.try_emplace(id);
    if (!is_first || (may_guess && is_new)) return;
    if (const auto known = known_.find(id); may_guess && may_be_known && known != known_.end()) {
      belief->second = known->second;
    } else {
      unknown_runs.add({id});
    }
  };
  const auto note_metadata = [&](const std::string& name, const std::optional<std::string>* guess) {
    const auto [belief, is_first] = beliefs.metadata_rows.try_emplace(name);
    if (is_first && guess != nullptr) belief->second = *guess;
    if (is_first && guess == nullptr) unknown_keys.add({name});
  };
  const Overloaded note{
      [&](const Append& append) {
        note_run(append.run_id, append.expected_sequence == 0, true);
        const std::optional<std::string> absent;
        if (append.summary && append.summary->purged)
          note_metadata(erasure_key(append.run_id), may_guess ? &absent : nullptr);
      },
      [&](const SetMetadata& set) { note_metadata(set.name, may_guess ? &set.expected : nullptr); },
      [&](const EditMetadata& edit) { note_metadata(edit.name, nullptr); }, [](const ClusterWrite&) {},
      [&](const auto& mail) { note_run(mail.run_id, false, false); }};
  for (const Write& write : writes) std::visit(note, write);

  const auto read = [this](std::string_view what, std::string_view key,
                           const PgTable& keys) -> Result<PgRows> {
    if (keys.empty()) return PgRows();
    PgStatement statement(fmt::format("SELECT {} WHERE {} = ANY ($1)", what, key));
    statement.add(keys);
    return link_.run(statement);
  };
  PERDURE_ASSIGN(const PgRows runs,
                 read(fmt::format("{} FROM perdure.runs", kPgRunColumns), "id", unknown_runs));
  for (int row = 0; row < runs.size(); ++row) {
    PERDURE_ASSIGN(const StoredRun run, run_in(runs, row));
    const RunSummary& summary = run.summary;
    beliefs.runs[summary.id] = {{run.head, summary.dag, summary.created_at, summary.purged}, summary.state};
  }
  PERDURE_ASSIGN(const PgRows metadata_rows, read("name, value FROM perdure.cells", "name", unknown_keys));
  for (int row = 0; row < metadata_rows.size(); ++row)
    beliefs.metadata_rows[std::string(metadata_rows.bytes(row, 0))] = metadata_rows.bytes(row, 1);
  return beliefs;
}

// After a lost reply the member's row says whether the commit was made. Reading it by an update waits, as the
// commit would have, for any standby that must have it.
Result<PgWriter::Try> PgWriter::send(const PgStatement& statement) {
  for (;;) {
    const auto rows = link_.run_once(statement);
    if (rows) {
      member_.note_watches(rows->bytes(0, 0));
      return Try::kMade;
    }
    if (rows.error().state == kPgStalePlan) return Try::kStale;
    PERDURE_TRY(link_.get_over(rows.error()));
    PERDURE_ASSIGN(
        const PgRows own,
        link_.run(PgStatement("UPDATE perdure.members SET commits = commits WHERE id = $1 RETURNING commits",
                              {member_.id()})));
    if (own.size() == 1 && own.number(0, 0) == made_ + 1) return Try::kMade;
  }
}

Result<std::vector<WriteOutcome>> PgWriter::plan_and_send(std::span<const Write> writes) {
  for (bool may_guess = true;; may_guess = false) {
    PERDURE_ASSIGN(const PgBeliefs beliefs, beliefs_for(writes, may_guess));
    PgCommitPlan plan(beliefs, member_.id());
    PERDURE_ASSIGN(auto outcomes, apply_writes(plan, writes));
    if (may_guess && std::ranges::count(outcomes, WriteOutcome::kRefused) > 0) continue;
    PERDURE_ASSIGN(const Try sent, send(plan.statement(made_)));
    if (sent == Try::kStale) continue;
    ++made_;
    plan.remember(known_);
    return outcomes;
  }
}

Result<std::vector<WriteOutcome>> PgWriter::commit(std::span<const Write> writes) {
  if (failure_) return *failure_;
  auto outcomes = plan_and_send(writes);
  if (!outcomes) failure_ = outcomes.error();
  return outcomes;
}

}  // namespace perdure
