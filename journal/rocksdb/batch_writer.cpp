#include "journal/rocksdb/batch_writer.hpp"

#include <algorithm>

#include "journal/erasure.hpp"

namespace perdure {

Result<std::vector<WriteOutcome>> BatchWriter::commit(std::span<const Write> writes) {
  if (failure_) return *failure_;
  auto outcomes = write_batch(writes);
  if (!outcomes) failure_ = outcomes.error();
  forget_commit();
  return outcomes;
}

Result<std::vector<WriteOutcome>> BatchWriter::write_batch(std::span<const Write> writes) {
  PERDURE_ASSIGN(auto outcomes, apply_writes(*this, writes));
  PERDURE_TRY(put_heads_and_counts());
  if (batch_.Count() > 0) PERDURE_TRY(database_.write(batch_));
  return outcomes;
}

Result<const RunPosition*> BatchWriter::position(const std::string& run_id) {
  touched_runs_.push_back(run_id);
  if (const auto cached = runs_.find(run_id); cached != runs_.end()) return &cached->second.position;

  PERDURE_ASSIGN(const auto head, database_.get_row(head_key(run_id), decode_head_row));
  if (!head) return nullptr;
  PERDURE_ASSIGN(const RunSummary summary, database_.summary(run_id));
  Run& run = runs_[run_id];
  run = {.position = {head->chain, summary.dag, summary.created_at, summary.purged},
         .number = head->run_number,
         .messages_posted = head->messages_posted,
         .messages_taken = head->messages_taken,
         .shelving = Shelving(summary)};
  return &run.position;
}

Result<std::optional<std::string>> BatchWriter::metadata_value(const std::string& name) {
  if (const auto changed = changed_metadata_.find(name); changed != changed_metadata_.end())
    return changed->second;
  return database_.get(metadata_row(name));
}

Result<void> BatchWriter::change(const Append& append) {
  if (append.expected_sequence == 0) PERDURE_TRY(create_run(*append.summary));
  Run& run = runs_.at(append.run_id);
  if (append.summary && append.summary->purged) {
    PERDURE_TRY(change(erasure_of(append)));
    PERDURE_TRY(change(TakeMessages{append.run_id, run.messages_posted}));
    run.position.purged = true;
  }
  run.position.head = append.head;
  run.head_changed = true;
  for (const StoredRecord& record : append.records) {
    const Envelope& envelope = record.envelope;
    PERDURE_TRY(put(record_key(run.number, envelope.channel, envelope.task, envelope.sequence),
                    encode_record_row(record)));
  }
  if (!append.summary) return {};
  PERDURE_TRY(put(summary_key(append.run_id), encode_summary_row(*append.summary)));
  return index_summary(run, *append.summary);
}

Result<void> BatchWriter::change(const SetMetadata& set) {
  changed_metadata_[set.name] = set.value;
  if (set.value) return put(metadata_row(set.name), *set.value);
  return database_.check(batch_.Delete(metadata_row(set.name)), "write to");
}

Result<void> BatchWriter::change(const PostMessage& post) {
  Run& run = runs_.at(post.run_id);
  run.head_changed = true;
  return put(message_key(run.number, ++run.messages_posted), post.body);
}

Result<void> BatchWriter::change(const TakeMessages& take) {
  Run& run = runs_.at(take.run_id);
  while (run.messages_taken < std::min(take.through, run.messages_posted)) {
    run.head_changed = true;
    PERDURE_TRY(erase_once_put(message_key(run.number, ++run.messages_taken)));
  }
  return {};
}

Result<void> BatchWriter::create_run(const RunSummary& summary) {
  if (!last_run_number_) {
    PERDURE_ASSIGN(last_run_number_, database_.get_row(kLastRunNumberKey, decode_run_number));
  }
  const std::uint64_t number = last_run_number_.value_or(0) + 1;
  last_run_number_ = number;
  runs_[summary.id] = {.position = {.dag = summary.dag, .created_at = summary.created_at}, .number = number};
  return put(kLastRunNumberKey, encode_run_number(number));
}

Result<void> BatchWriter::index_summary(Run& run, const RunSummary& summary) {
  const std::optional<Shelving> was = std::exchange(run.shelving, Shelving(summary));
  if (was == run.shelving) return {};

  const auto before = was ? shelves_of(summary.dag, *was) : std::vector<Shelf>();
  const auto after = shelves_of(summary.dag, *run.shelving);
  for (const Shelf& shelf : before) {
    if (std::ranges::count(after, shelf) > 0) continue;
    PERDURE_TRY(erase_once_put(shelf_key(shelf, summary.created_at, summary.id)));
  }
  for (const Shelf& shelf : after) {
    if (std::ranges::count(before, shelf) > 0) continue;
    PERDURE_TRY(put(shelf_key(shelf, summary.created_at, summary.id), ""));
  }
  const std::optional<RunState> from = was ? std::optional(was->state) : std::nullopt;
  if (from == summary.state) return {};
  PERDURE_TRY(recount(std::nullopt, from, summary.state));
  return recount(summary.dag, from, summary.state);
}

Result<void> BatchWriter::recount(std::optional<std::string_view> dag, std::optional<RunState> from,
                                  RunState to) {
  const auto [entry, is_new] = changed_counts_.try_emplace(counts_key(dag));
  StateCounts& counts = entry->second;
  if (is_new) {
    PERDURE_ASSIGN(const auto stored, database_.get_row(entry->first, decode_counts_row));
    if (stored) counts = *stored;
  }
  if (from) --counts.at(static_cast<std::size_t>(*from));
  ++counts.at(static_cast<std::size_t>(to));
  return {};
}

// Once each, however many of the commit's writes changed them.
Result<void> BatchWriter::put_heads_and_counts() {
  for (const std::string& run_id : touched_runs_) {
    const auto found = runs_.find(run_id);
    if (found == runs_.end() || !std::exchange(found->second.head_changed, false)) continue;
    const Run& run = found->second;
    PERDURE_TRY(put(head_key(run_id), encode_head_row({run.number, run.position.head, run.messages_posted,
                                                       run.messages_taken})));
  }
  for (const auto& [key, counts] : changed_counts_) PERDURE_TRY(put(key, encode_counts_row(counts)));
  return {};
}

void BatchWriter::forget_commit() {
  for (const std::string& run_id : touched_runs_) {
    const auto found = runs_.find(run_id);
    if (found != runs_.end() && found->second.shelving && has_ended(found->second.shelving->state))
      runs_.erase(found);
  }
  // Starting afresh sheds the runs that wait for days. The busy ones come back at two reads each.
  if (runs_.size() > kCachedRuns) runs_.clear();
  touched_runs_.clear();
  changed_metadata_.clear();
  changed_counts_.clear();
  batch_ = rocksdb::WriteBatch();  // Clear() would keep the memory of the largest batch.
}

Result<void> BatchWriter::put(std::string_view key, std::string_view value) {
  return database_.check(batch_.Put(key, value), "write to");
}

// For a key that was put exactly once since it was last erased. The two entries then cancel out as soon as
// they meet, so finished runs leave no tombstones for listings of unfinished ones to step over.
Result<void> BatchWriter::erase_once_put(std::string_view key) {
  return database_.check(batch_.SingleDelete(key), "write to");
}

}  // namespace perdure
