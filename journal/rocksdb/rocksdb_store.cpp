#include "journal/rocksdb/rocksdb_store.hpp"

#include <algorithm>

#include "journal/erasure.hpp"
#include "journal/name_range.hpp"
#include "journal/rocksdb/batch_writer.hpp"
#include "journal/rocksdb/database.hpp"
#include "journal/rocksdb/erase.hpp"
#include "journal/rocksdb/layout.hpp"

namespace perdure {
namespace {

// False if the row was malformed.
template <class Row>
bool keep_row(std::vector<Row>& rows, std::optional<Row> row) {
  if (!row) return false;
  rows.push_back(*std::move(row));
  return true;
}

class RocksDbStore final : public Store {
 public:
  explicit RocksDbStore(std::unique_ptr<Database> database)
      : database_(std::move(database)), writer_(*database_) {}

  Result<std::vector<WriteOutcome>> commit(std::span<const Write> writes) override {
    return writer_.commit(writes);
  }

  Result<std::optional<StoredRun>> find(std::string_view run_id) const override {
    auto moment = database_->snapshot();
    PERDURE_ASSIGN(const auto head, head_of(run_id, moment.snapshot()));
    if (!head) return std::nullopt;
    PERDURE_ASSIGN(auto summary, database_->summary(run_id, moment.snapshot()));
    return StoredRun{std::move(summary), head->chain};
  }

  Result<std::vector<RunSummary>> list(const RunFilter& filter) const override {
    auto moment = database_->snapshot();
    const Database::View view = moment.snapshot();
    PERDURE_ASSIGN(const auto page,
                   page_of(filter, [&](const Shelf& shelf) { return newest_on(shelf, filter, view); }));
    std::vector<RunSummary> summaries;
    summaries.reserve(page.size());
    for (const RunSortKey& sort_key : page) {
      PERDURE_ASSIGN(auto summary, database_->summary(sort_key.second, view));
      summaries.push_back(std::move(summary));
    }
    return summaries;
  }

  Result<std::map<RunState, std::uint64_t>> count(std::optional<std::string_view> dag) const override {
    PERDURE_ASSIGN(const auto row, database_->get_row(counts_key(dag), decode_counts_row));
    std::map<RunState, std::uint64_t> counts;
    for (std::size_t state = 0; row && state < kRunStates; ++state) {
      if ((*row)[state] > 0) counts[static_cast<RunState>(state)] = (*row)[state];
    }
    return counts;
  }

  Result<std::vector<StoredRecord>> read(std::string_view run_id, Channel channel, TaskNumber task,
                                         std::uint64_t after) const override {
    auto moment = database_->snapshot();
    const Database::View view = moment.snapshot();
    PERDURE_ASSIGN(const auto head, head_of(run_id, view));
    if (!head || after >= head->chain.sequence) return std::vector<StoredRecord>();
    PERDURE_ASSIGN(auto records,
                   records_between(run_id, record_key(head->run_number, channel, task, after + 1),
                                   key_past(channel_prefix(head->run_number, channel, task)), view));
    for (const StoredRecord& record : records) PERDURE_TRY(verify_record(run_id, record));
    return records;
  }

  Result<std::optional<Trail>> read_trail(std::string_view run_id) const override {
    auto moment = database_->snapshot();
    const Database::View view = moment.snapshot();
    PERDURE_ASSIGN(const auto head, head_of(run_id, view));
    if (!head) return std::nullopt;
    PERDURE_ASSIGN(auto summary, database_->summary(run_id, view));
    const std::string prefix = run_records_prefix(head->run_number);
    PERDURE_ASSIGN(auto records, records_between(run_id, prefix, key_past(prefix), view));
    return Trail{{std::move(summary), head->chain}, std::move(records)};
  }

  Result<std::optional<std::string>> metadata(std::string_view name) const override {
    return database_->get(metadata_row(name));
  }

  Result<std::map<std::string, std::string>> metadata_from(std::string_view prefix, std::string_view from,
                                                           std::size_t limit) const override {
    const std::string start = metadata_row(prefix);
    return metadata_between(start + std::string(from), key_past(start), Database::Direction::kForward, limit);
  }

  Result<std::map<std::string, std::string>> metadata_before(std::string_view prefix,
                                                             std::optional<std::string_view> before,
                                                             std::size_t limit) const override {
    const std::string start = metadata_row(prefix);
    return metadata_between(start, *end_of_names(start, before), Database::Direction::kBackward, limit);
  }

  Result<std::vector<std::string>> runs_with_mail() const override {
    std::vector<std::string> ids;
    const std::string heads = head_key("");
    PERDURE_TRY(database_->scan(heads, key_past(heads), [&](std::string_view key, std::string_view value) {
      const std::optional<HeadRow> head = decode_head_row(value);
      if (head && head->messages_taken < head->messages_posted) ids.emplace_back(key.substr(heads.size()));
      return head.has_value();
    }));
    return ids;
  }

  Result<std::vector<Message>> mailbox(std::string_view run_id) const override {
    std::vector<Message> messages;
    PERDURE_ASSIGN(const auto head, head_of(run_id));
    if (!head || head->messages_taken == head->messages_posted) return messages;
    const std::string prefix = mailbox_prefix(head->run_number);
    PERDURE_TRY(database_->scan(prefix, key_past(prefix), [&](std::string_view key, std::string_view value) {
      return keep_row(messages, decode_message_row(key.substr(prefix.size()), value));
    }));
    return messages;
  }

  Result<void> check_in_place() const override { return database_->check_in_place(); }

  Result<void> reclaim() const override { return erase_purged_keys(*this, *database_); }

  Result<std::uint64_t> back_up(const std::string& directory, Timestamp now) const override {
    return database_->back_up(directory, now);
  }

 private:
  Result<std::optional<HeadRow>> head_of(std::string_view run_id, Database::View view = nullptr) const {
    return database_->get_row(head_key(run_id), decode_head_row, view);
  }

  Result<std::vector<RunSortKey>> newest_on(const Shelf& shelf, const RunFilter& filter,
                                            Database::View view) const {
    const std::string prefix = shelf_prefix(shelf);
    const std::string from = filter.since ? shelf_key(shelf, *filter.since, "") : prefix;
    const std::string to =
        filter.after ? shelf_key(shelf, filter.after->first, filter.after->second) : key_past(prefix);
    std::vector<RunSortKey> sort_keys;
    const auto visit = [&](std::string_view key, std::string_view /*value*/) {
      return keep_row(sort_keys, decode_shelf_row(key.substr(prefix.size())));
    };
    PERDURE_TRY(database_->scan(from, to, visit, Database::Direction::kBackward, filter.limit, view));
    return sort_keys;
  }

  Result<std::map<std::string, std::string>> metadata_between(std::string_view from, std::string_view to,
                                                              Database::Direction direction,
                                                              std::size_t limit) const {
    std::map<std::string, std::string> found;
    const std::size_t tag_bytes = metadata_row("").size();
    const auto visit = [&](std::string_view key, std::string_view value) {
      found.emplace(key.substr(tag_bytes), value);
      return true;
    };
    PERDURE_TRY(database_->scan(from, to, visit, direction, limit));
    return found;
  }

  // Without the content that a purge has yet to erase.
  Result<std::vector<StoredRecord>> records_between(std::string_view run_id, std::string_view from,
                                                    std::string_view to, Database::View view) const {
    PERDURE_ASSIGN(const auto pending, database_->get(metadata_row(erasure_key(run_id)), view));
    PERDURE_ASSIGN(const Erasure erasure, pending ? decode_erasure(run_id, *pending) : Erasure());
    std::vector<StoredRecord> records;
    const auto visit = [&](std::string_view key, std::string_view value) {
      std::optional<StoredRecord> record = decode_record_row(key, value);
      if (record && record->envelope.sequence <= erasure.through) record->content.reset();
      return keep_row(records, std::move(record));
    };
    PERDURE_TRY(database_->scan(from, to, visit, Database::Direction::kForward, SIZE_MAX, view));
    const auto sequence_of = [](const StoredRecord& record) { return record.envelope.sequence; };
    // Keys order a whole run by channel and task first.
    if (!std::ranges::is_sorted(records, {}, sequence_of)) std::ranges::sort(records, {}, sequence_of);
    return records;
  }

  std::unique_ptr<Database> database_;
  BatchWriter writer_;
};

}  // namespace

Result<std::unique_ptr<Store>> open_rocksdb_store(const std::string& directory, rocksdb::Env* env) {
  PERDURE_ASSIGN(auto database, Database::open(directory, env));
  return std::make_unique<RocksDbStore>(std::move(database));
}

}  // namespace perdure
