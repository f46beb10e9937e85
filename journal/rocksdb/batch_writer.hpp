#pragma once

#include <rocksdb/write_batch.h>

#include <unordered_map>

#include "journal/rocksdb/database.hpp"
#include "journal/rocksdb/layout.hpp"
#include "journal/write_rules.hpp"

namespace perdure {

// Turns the writes of a commit into one RocksDB batch. One thread at a time uses it.
class BatchWriter final : private WriteTarget {
 public:
  // How many unfinished runs it remembers between commits, so that appending to them reads nothing.
  static constexpr std::size_t kCachedRuns = 16384;

  explicit BatchWriter(Database& database) : database_(database) {}

  // As Store::commit.
  Result<std::vector<WriteOutcome>> commit(std::span<const Write> writes);

 private:
  struct Run {
    RunPosition position;
    std::uint64_t number = 0;
    std::uint64_t messages_posted = 0;
    std::uint64_t messages_taken = 0;
    std::optional<Shelving> shelving;  // Absent until its first summary is indexed.
    bool head_changed = false;
  };

  Result<const RunPosition*> position(const std::string& run_id) override;
  Result<std::optional<std::string>> metadata_value(const std::string& name) override;
  Result<void> change(const Append& append) override;
  Result<void> change(const SetMetadata& set) override;
  Result<void> change(const PostMessage& post) override;
  Result<void> change(const TakeMessages& take) override;

  Result<std::vector<WriteOutcome>> write_batch(std::span<const Write> writes);
  Result<void> create_run(const RunSummary& summary);
  Result<void> index_summary(Run& run, const RunSummary& summary);
  Result<void> recount(std::optional<std::string_view> dag, std::optional<RunState> from, RunState to);
  Result<void> put_heads_and_counts();
  void forget_commit();
  Result<void> put(std::string_view key, std::string_view value);
  Result<void> erase_once_put(std::string_view key);

  Database& database_;
  // Changes reach the caches before the disk. That is safe because nothing is committed after a failure.
  std::optional<Error> failure_;
  std::unordered_map<std::string, Run> runs_;
  std::optional<std::uint64_t> last_run_number_;

  // Of the commit under way.
  rocksdb::WriteBatch batch_;
  std::vector<std::string> touched_runs_;
  std::map<std::string, std::optional<std::string>> changed_metadata_;
  std::map<std::string, StateCounts> changed_counts_;  // By key.
};

}  // namespace perdure
