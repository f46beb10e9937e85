#include "journal/write_rules.hpp"

namespace perdure {
namespace {

// Compares hashes but computes none, as the writer has just done that.
bool continues_chain(const Append& append, const ChainHead& head) {
  if (append.expected_sequence != head.sequence) return false;
  const Digest& link = append.records.empty() ? append.head.hash : append.records.front().envelope.previous;
  if (link != head.hash) return false;
  std::uint64_t sequence = head.sequence;
  std::uint64_t epoch = head.epoch;
  for (const StoredRecord& record : append.records) {
    if (record.envelope.sequence != ++sequence || record.envelope.epoch < epoch) return false;
    epoch = record.envelope.epoch;
  }
  return append.head.sequence == sequence && append.head.epoch >= epoch;
}

Result<bool> is_accepted(WriteTarget& target, const Append& append) {
  PERDURE_ASSIGN(const RunPosition* run, target.position(append.run_id));
  const std::optional<RunSummary>& summary = append.summary;
  if (summary && summary->id != append.run_id) return false;
  if (summary && summary->purged &&
      (run == nullptr || !has_ended(summary->state) || summary->open_interrupts > 0))
    return false;
  if (run == nullptr) {
    // A run without records would still be at sequence 0, and could be created twice.
    return summary && !append.records.empty() && continues_chain(append, empty_chain(append.run_id));
  }
  if (summary && (summary->dag != run->dag || summary->created_at != run->created_at)) return false;
  return !run->purged && continues_chain(append, run->head);
}

Result<bool> is_accepted(WriteTarget& target, const SetMetadata& set) {
  PERDURE_ASSIGN(const auto value, target.metadata_value(set.name));
  return value == set.expected;
}

template <class MailboxWrite>
Result<bool> is_accepted(WriteTarget& target, const MailboxWrite& write) {
  PERDURE_ASSIGN(const RunPosition* run, target.position(write.run_id));
  return run != nullptr && !run->purged;
}

template <class Refusable>
Result<WriteOutcome> apply_write(WriteTarget& target, const Refusable& write) {
  PERDURE_ASSIGN(const bool accepted, is_accepted(target, write));
  if (!accepted) return WriteOutcome::kRefused;
  PERDURE_TRY(target.change(write));
  return WriteOutcome::kApplied;
}

Result<WriteOutcome> apply_write(WriteTarget& target, const EditMetadata& write) {
  PERDURE_ASSIGN(const auto value, target.metadata_value(write.name));
  std::optional<std::string> edited = write.edit(value);
  if (write.skips_if_same && edited == value) return WriteOutcome::kApplied;
  return apply_write(target, SetMetadata{write.name, value, std::move(edited)});
}

Result<WriteOutcome> apply_write(WriteTarget& target, const ClusterWrite& write) {
  target.take_cluster_write(write);
  return WriteOutcome::kApplied;
}

}  // namespace

Result<std::vector<WriteOutcome>> apply_writes(WriteTarget& target, std::span<const Write> writes) {
  const auto apply_one = [&target](const auto& write) { return apply_write(target, write); };
  std::vector<WriteOutcome> outcomes;
  outcomes.reserve(writes.size());
  for (const Write& write : writes) {
    PERDURE_ASSIGN(const WriteOutcome outcome, std::visit(apply_one, write));
    outcomes.push_back(outcome);
  }
  return outcomes;
}

}  // namespace perdure
