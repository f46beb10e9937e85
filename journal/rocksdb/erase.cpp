#include "journal/rocksdb/erase.hpp"

#include <rocksdb/write_batch.h>

#include <utility>

#include "journal/erasure.hpp"

namespace perdure {
namespace {

// Changes that are committed whenever there are enough of them.
class BoundedBatch {
 public:
  explicit BoundedBatch(Database& database) : database_(database) {}

  std::size_t room() const { return kRecordsErasedPerCommit - batch_.Count(); }
  // A batch in memory fails only past 4 GiB.
  void put(std::string_view key, std::string_view value) { PERDURE_CHECK(batch_.Put(key, value).ok()); }
  void erase(std::string_view key) { PERDURE_CHECK(batch_.Delete(key).ok()); }

  Result<void> commit_if_full() { return room() == 0 ? commit() : Result<void>(); }
  Result<void> commit() {
    rocksdb::WriteBatch full = std::exchange(batch_, rocksdb::WriteBatch());
    return full.Count() > 0 ? database_.write(full) : Result<void>();
  }

 private:
  Database& database_;
  rocksdb::WriteBatch batch_;
};

KeyRange keys_with_prefix(const std::string& prefix) { return {prefix, key_past(prefix)}; }

// Writes each record again as its envelope alone.
Result<void> erase_contents(const Database& database, KeyRange rest, std::uint64_t through,
                            BoundedBatch& batch) {
  for (bool has_more = true; has_more;) {
    has_more = false;
    const std::string from = rest.from;
    const auto erase_content = [&](std::string_view key, std::string_view value) {
      const std::optional<StoredRecord> record = decode_record_row(key, value);
      if (!record || record->envelope.version > kFormatVersion) return false;
      if (record->content && record->envelope.sequence <= through)
        batch.put(key, encode_record_row({record->envelope, std::nullopt}));
      rest.from.assign(key).push_back('\0');
      has_more = true;
      return true;
    };
    PERDURE_TRY(database.scan(from, rest.to, erase_content, Database::Direction::kForward, batch.room()));
    PERDURE_TRY(batch.commit_if_full());
  }
  return {};
}

}  // namespace

Result<void> erase_purged_keys(const Store& store, Database& database) {
  PERDURE_ASSIGN(const std::vector<Erasure> erasures, pending_erasures(store));
  PERDURE_ASSIGN(const auto unreclaimed, store.metadata(kUnreclaimedKey));
  if (erasures.empty() && !unreclaimed) return {};

  BoundedBatch batch(database);
  std::vector<KeyRange> stale;
  if (unreclaimed) stale.push_back({"a", "z"});  // Every key starts with a letter between these.
  for (const Erasure& erasure : erasures) {
    PERDURE_ASSIGN(const HeadRow head, database.head(erasure.run_id));
    const KeyRange records = keys_with_prefix(run_records_prefix(head.run_number));
    PERDURE_TRY(erase_contents(database, records, erasure.through, batch));
    stale.push_back(records);
    if (head.messages_posted > 0) stale.push_back(keys_with_prefix(mailbox_prefix(head.run_number)));
    for (const std::string& prefix : erasure.metadata_rows)
      stale.push_back(keys_with_prefix(metadata_row(prefix)));
  }
  PERDURE_TRY(batch.commit());
  PERDURE_TRY(database.reclaim(std::move(stale)));

  if (unreclaimed) batch.erase(metadata_row(kUnreclaimedKey));
  for (const Erasure& erasure : erasures) {
    batch.erase(metadata_row(erasure_key(erasure.run_id)));
    PERDURE_TRY(batch.commit_if_full());
  }
  return batch.commit();
}

}  // namespace perdure
