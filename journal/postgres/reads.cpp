#include "journal/postgres/reads.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "journal/erasure.hpp"
#include "journal/name_range.hpp"
#include "journal/postgres/commit_plan.hpp"
#include "journal/run_index.hpp"

namespace perdure {
namespace {

// $1 is the run, and $2 its erasure_key(). The last column is that Erasure's `through`, or null.
constexpr std::string_view kPgRecordsOfRun =
    "SELECT version, sequence, epoch, time, actor, channel, task, previous, content_digest, salt, content, "
    "(SELECT substring(encode(value, 'escape') FROM '[0-9]+')::bigint FROM perdure.cells WHERE name = $2) "
    "FROM perdure.records WHERE run = $1";

std::uint64_t within_bigint(std::uint64_t number) { return std::min<std::uint64_t>(number, INT64_MAX); }

// A value of another length then fails the check of its digest or chain.
template <std::size_t Size>
std::array<std::uint8_t, Size> fixed_bytes(std::string_view bytes) {
  std::array<std::uint8_t, Size> fixed{};
  if (bytes.size() == Size) std::ranges::copy(bytes, fixed.begin());
  return fixed;
}

Error damaged_pg_row(std::string_view run_id) {
  return {errors::kStore,
          fmt::format("a row of run {} in the database is damaged; restore it from a backup", run_id)};
}

Result<StoredRecord> record_in(const PgRows& rows, int row, std::string_view run_id) {
  if (rows.number(row, 5) > static_cast<std::uint64_t>(Channel::kLog)) return damaged_pg_row(run_id);
  StoredRecord record{{.version = static_cast<std::uint32_t>(rows.number(row, 0)),
                       .sequence = rows.number(row, 1),
                       .epoch = rows.number(row, 2),
                       .time = rows.time(row, 3),
                       .actor = std::string(rows.bytes(row, 4)),
                       .channel = static_cast<Channel>(rows.number(row, 5)),
                       .task = static_cast<TaskNumber>(rows.number(row, 6)),
                       .previous = fixed_bytes<32>(rows.bytes(row, 7)),
                       .content_digest = fixed_bytes<32>(rows.bytes(row, 8))}};
  const bool is_purged = !rows.is_null(row, 11) && record.envelope.sequence <= rows.number(row, 11);
  if (!rows.is_null(row, 10) && !is_purged)
    record.content = {fixed_bytes<16>(rows.bytes(row, 9)), std::string(rows.bytes(row, 10))};
  return record;
}

}  // namespace

Result<StoredRun> run_in(const PgRows& rows, int row) {
  if (rows.number(row, 3) >= kRunStates) return damaged_pg_row(rows.bytes(row, 0));
  return StoredRun{{.id = std::string(rows.bytes(row, 0)),
                    .dag = std::string(rows.bytes(row, 1)),
                    .created_at = rows.time(row, 2),
                    .state = static_cast<RunState>(rows.number(row, 3)),
                    .open_interrupts = static_cast<std::uint32_t>(rows.number(row, 4)),
                    .details = std::string(rows.bytes(row, 6)),
                    .purged = rows.number(row, 5) != 0},
                   {rows.number(row, 7), rows.number(row, 8), fixed_bytes<32>(rows.bytes(row, 9))}};
}

Result<std::optional<StoredRun>> PgReads::find(std::string_view run_id) const {
  PERDURE_ASSIGN(
      const PgRows rows,
      run(PgStatement(fmt::format("SELECT {} FROM perdure.runs WHERE id = $1", kPgRunColumns), {run_id})));
  if (rows.size() == 0) return std::nullopt;
  PERDURE_ASSIGN(StoredRun found, run_in(rows, 0));
  return found;
}

// Takes a page from the index of each state, and merges those.
Result<std::vector<RunSummary>> PgReads::list(const RunFilter& filter) const {
  PgTable shelves;
  for (std::size_t number = 0; number < kRunStates; ++number) {
    const auto state = static_cast<RunState>(number);
    if (!filter.states.empty() && std::ranges::count(filter.states, state) == 0) continue;
    shelves.add({state, false});
    if (!filter.without_purged && has_ended(state)) shelves.add({state, true});
  }
  const RunSortKey after = filter.after.value_or(RunSortKey(Timestamp::max(), ""));
  PgStatement statement(
      "", {within_bigint(filter.limit), filter.since.value_or(Timestamp::min()), after.first, after.second});
  statement.add(shelves);
  statement.text = fmt::format(
      "SELECT r.* FROM unnest($5, $6) AS s(state, purged), LATERAL (SELECT {0} FROM perdure.runs "
      "WHERE state = s.state AND purged = s.purged AND created_at >= $2 AND (created_at, id) < ($3, "
      "$4){1}{2} "
      "{3}) AS r {3}",
      kPgRunColumns, filter.dag ? " AND dag = " + statement.add(*filter.dag) : "",
      filter.with_interrupts ? " AND open_interrupts > 0" : "", "ORDER BY created_at DESC, id DESC LIMIT $1");
  PERDURE_ASSIGN(const PgRows rows, run(statement));
  std::vector<RunSummary> summaries;
  for (int row = 0; row < rows.size(); ++row) {
    PERDURE_ASSIGN(StoredRun found, run_in(rows, row));
    summaries.push_back(std::move(found.summary));
  }
  return summaries;
}

Result<std::map<RunState, std::uint64_t>> PgReads::count(std::optional<std::string_view> dag) const {
  PERDURE_ASSIGN(const PgRows rows,
                 run(PgStatement("SELECT state, sum(runs)::bigint FROM perdure.counts WHERE scope = $1 "
                                 "GROUP BY state HAVING sum(runs) > 0",
                                 {count_scope(dag)})));
  std::map<RunState, std::uint64_t> counts;
  for (int row = 0; row < rows.size(); ++row) {
    if (rows.number(row, 0) < kRunStates)
      counts[static_cast<RunState>(rows.number(row, 0))] = rows.number(row, 1);
  }
  return counts;
}

Result<std::vector<StoredRecord>> PgReads::read(std::string_view run_id, Channel channel, TaskNumber task,
                                                std::uint64_t after) const {
  PERDURE_ASSIGN(
      const PgRows rows,
      run(PgStatement(
          fmt::format("{} AND channel = $3 AND indexed_task = $4 AND sequence > $5 ORDER BY sequence",
                      kPgRecordsOfRun),
          {run_id, erasure_key(run_id), channel, indexed_task(channel, task), within_bigint(after)})));
  std::vector<StoredRecord> records;
  for (int row = 0; row < rows.size(); ++row) {
    PERDURE_ASSIGN(records.emplace_back(), record_in(rows, row, run_id));
    PERDURE_TRY(verify_record(run_id, records.back()));
  }
  return records;
}

// The head is read before the records and after them, until it has stood still in between or only grown.
Result<std::optional<Trail>> PgReads::read_trail(std::string_view run_id) const {
  const PgStatement all(fmt::format("{} ORDER BY sequence", kPgRecordsOfRun), {run_id, erasure_key(run_id)});
  for (;;) {
    PERDURE_ASSIGN(const std::optional<StoredRun> before, find(run_id));
    if (!before) return std::nullopt;
    PERDURE_ASSIGN(const PgRows rows, run(all));
    PERDURE_ASSIGN(const std::optional<StoredRun> after, find(run_id));
    if (!after || after->summary.purged != before->summary.purged) continue;
    Trail trail{*before};
    for (int row = 0; row < rows.size(); ++row) {
      // Those that came meanwhile are left out, but not one that stands beyond the head.
      if (rows.number(row, 1) > before->head.sequence && rows.number(row, 1) <= after->head.sequence)
        continue;
      PERDURE_ASSIGN(trail.records.emplace_back(), record_in(rows, row, run_id));
    }
    return trail;
  }
}

Result<std::optional<std::string>> PgReads::metadata(std::string_view name) const {
  PERDURE_ASSIGN(const PgRows rows,
                 run(PgStatement("SELECT value FROM perdure.cells WHERE name = $1", {name})));
  return rows.size() == 0 ? std::nullopt : rows.bytes_or_none(0, 0);
}

Result<std::map<std::string, std::string>> PgReads::metadata_from(std::string_view prefix,
                                                                  std::string_view from,
                                                                  std::size_t limit) const {
  return metadata_between(std::string(prefix).append(from), end_of_names(prefix), "ASC", limit);
}

Result<std::map<std::string, std::string>> PgReads::metadata_before(std::string_view prefix,
                                                                    std::optional<std::string_view> before,
                                                                    std::size_t limit) const {
  return metadata_between(prefix, end_of_names(prefix, before), "DESC", limit);
}

Result<std::map<std::string, std::string>> PgReads::metadata_between(std::string_view first,
                                                                     const std::optional<std::string>& end,
                                                                     std::string_view order,
                                                                     std::size_t limit) const {
  PgStatement statement("", {first, within_bigint(limit)});
  statement.text =
      fmt::format("SELECT name, value FROM perdure.cells WHERE name >= $1{} ORDER BY name {} LIMIT $2",
                  end ? " AND name < " + statement.add(*end) : "", order);
  PERDURE_ASSIGN(const PgRows rows, run(statement));
  std::map<std::string, std::string> metadata_rows;
  for (int row = 0; row < rows.size(); ++row) metadata_rows.emplace(rows.bytes(row, 0), rows.bytes(row, 1));
  return metadata_rows;
}

Result<std::vector<Message>> PgReads::mailbox(std::string_view run_id) const {
  PERDURE_ASSIGN(
      const PgRows rows,
      run(PgStatement("SELECT number, body FROM perdure.messages WHERE run = $1 ORDER BY number", {run_id})));
  std::vector<Message> messages;
  messages.reserve(rows.size());
  for (int row = 0; row < rows.size(); ++row)
    messages.push_back({rows.number(row, 0), std::string(rows.bytes(row, 1))});
  return messages;
}

Result<std::vector<std::string>> PgReads::runs_with_mail() const {
  PERDURE_ASSIGN(const PgRows rows,
                 run(PgStatement("SELECT DISTINCT run FROM perdure.messages ORDER BY run")));
  std::vector<std::string> ids;
  ids.reserve(rows.size());
  for (int row = 0; row < rows.size(); ++row) ids.emplace_back(rows.bytes(row, 0));
  return ids;
}

}  // namespace perdure
