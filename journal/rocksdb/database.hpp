#pragma once

#include <rocksdb/db.h>

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "journal/rocksdb/layout.hpp"
#include "journal/rocksdb/reclaim.hpp"
#include "journal/rocksdb/store_folder.hpp"

namespace perdure {

// RocksDB as the store uses it: tuned, opened and closed here, with errors as values. Any thread may use it.
class Database {
 public:
  // Null reads the latest state.
  using View = const rocksdb::Snapshot*;
  enum class Direction : std::uint8_t { kForward, kBackward };

  static Result<std::unique_ptr<Database>> open(const std::string& directory, rocksdb::Env* env);

  Database(std::unique_ptr<StoreFolder> folder, std::unique_ptr<rocksdb::DB> db)
      : folder_(std::move(folder)), db_(std::move(db)) {}
  // Leaves no log to replay, and no more than a few files to merge.
  ~Database();
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;

  // Returns once the batch is on disk, in the folder that the store's path leads to. After an error, every
  // later write fails too.
  Result<void> write(rocksdb::WriteBatch& batch);
  // As in Store.
  Result<void> check_in_place() const;

  rocksdb::ManagedSnapshot snapshot() const { return rocksdb::ManagedSnapshot(db_.get()); }

  Result<std::optional<std::string>> get(std::string_view key, View view = nullptr) const;

  // The key's value through a decoder of layout.hpp, or nothing if the key is absent.
  template <class Decode, class Row = std::invoke_result_t<Decode, std::string_view>>
  Result<Row> get_row(std::string_view key, Decode decode, View view = nullptr) const {
    PERDURE_ASSIGN(const auto value, get(key, view));
    if (!value) return Row();
    Row row = decode(*value);
    if (!row) return malformed(key);
    return row;
  }

  // Of a run that is known to exist.
  Result<HeadRow> head(std::string_view run_id) const;
  Result<RunSummary> summary(std::string_view run_id, View view = nullptr) const;

  // Visits at most `limit` keys in [from, to). `visit` returns false for a row that is malformed.
  Result<void> scan(std::string_view from, std::string_view to,
                    const std::function<bool(std::string_view key, std::string_view value)>& visit,
                    Direction direction = Direction::kForward, std::size_t limit = SIZE_MAX,
                    View view = nullptr) const;

  // As reclaim_files.
  Result<void> reclaim(std::vector<KeyRange> ranges) const;
  // As in Store.
  Result<std::uint64_t> back_up(const std::string& directory, Timestamp now) const;

  Result<void> check(const rocksdb::Status& status, std::string_view action) const;

 private:
  Result<void> write_in_place(rocksdb::WriteBatch& batch);
  // The error for a row that cannot be decoded, or that must exist and does not.
  Error malformed(std::string_view key) const;

  std::unique_ptr<StoreFolder> folder_;  // Unlocked after the database has closed.
  std::unique_ptr<rocksdb::DB> db_;
  std::mutex writing_;
  Result<void> health_;  // Guarded by writing_.
};

}  // namespace perdure
