#include "journal/rocksdb/log_check.hpp"

#include <fmt/core.h>
#include <rocksdb/env.h>
#include <rocksdb/snapshot.h>
#include <rocksdb/sst_file_reader.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>
#include <vector>

#include "engine/base/text.hpp"
#include "journal/rocksdb/log_frames.hpp"
#include "journal/rocksdb/manifest.hpp"

namespace perdure {
namespace {

// A commit starts with its first sequence number (8 bytes) and how many it uses (4).
constexpr std::size_t kCommitHeaderBytes = 12;

// Lets a table be read as it was at a sequence number, without a database.
class MomentInTable final : public rocksdb::Snapshot {
 public:
  explicit MomentInTable(std::uint64_t sequence) : sequence_(sequence) {}
  rocksdb::SequenceNumber GetSequenceNumber() const override { return sequence_; }
  std::int64_t GetUnixTime() const override { return 0; }
  std::uint64_t GetTimestamp() const override { return 0; }

 private:
  std::uint64_t sequence_;
};

// False for a table that cannot be read, as when a crash cut its writing short.
bool table_is_ahead_of(std::uint64_t sequence, rocksdb::Env& env, const std::string& path) {
  rocksdb::Options options;
  options.env = &env;
  rocksdb::SstFileReader table(options);
  if (!table.Open(path).ok()) return false;
  // A merge of all tables sets their sequence numbers to 0, but no table comes before the first commit.
  if (sequence == 0) return true;
  const MomentInTable moment(sequence);
  rocksdb::ReadOptions reading;
  reading.fill_cache = false;
  const std::unique_ptr<rocksdb::Iterator> now(table.NewIterator(reading));
  reading.snapshot = &moment;
  const std::unique_ptr<rocksdb::Iterator> then(table.NewIterator(reading));
  for (now->SeekToFirst(), then->SeekToFirst(); now->Valid() && then->Valid(); now->Next(), then->Next()) {
    if (now->key() != then->key() || now->value() != then->value()) return true;
  }
  return now->Valid() != then->Valid() && now->status().ok() && then->status().ok();
}

class RecoveryCheck {
 public:
  RecoveryCheck(rocksdb::Env& env, const std::string& directory) : env_(env), directory_(directory) {}

  Result<void> run() {
    PERDURE_TRY(accessed(env_.GetChildren(directory_, &names_)));
    // Without one, RocksDB refuses the folder, unless the store is yet to be created.
    if (std::ranges::count(names_, "CURRENT") == 0) return {};
    PERDURE_TRY(read_manifest());
    for (const auto& [number, name] : numbered_files(".log")) {
      if (number >= manifest_.first_log) PERDURE_TRY(follow_log(name));
    }
    PERDURE_TRY(check_tables());
    return tidy();
  }

 private:
  Result<void> read_manifest() {
    PERDURE_ASSIGN(const std::string current, content_of("CURRENT"));
    manifest_name_ = trim(current);
    if (!manifest_name_.starts_with("MANIFEST-") || std::ranges::count(names_, manifest_name_) == 0) {
      return damaged("the MANIFEST that CURRENT names is missing");
    }
    PERDURE_ASSIGN(const std::string edits, content_of(manifest_name_));
    const LogEnding ending =
        read_log_records(edits, [this](std::string_view edit, std::size_t) { manifest_.apply(edit); });
    // A MANIFEST is named in CURRENT only once its first edits are on disk.
    if (!manifest_.is_usable) return damaged(corrupt_at(manifest_name_, ending));
    // Several edits may share a sync, so one that follows bad bytes proves nothing. The other files decide.
    if (ending.whole_bytes < edits.size()) {
      untorn_manifest_ = edits.substr(0, ending.whole_bytes);
      manifest_fault_ = corrupt_at(manifest_name_, ending) + ", and ";
    }
    sequence_ = manifest_.last_sequence;
    return {};
  }

  Result<void> follow_log(const std::string& name) {
    PERDURE_ASSIGN(std::string log, content_of(name));
    std::optional<std::size_t> gap;
    const LogEnding ending = read_log_records(log, [&](std::string_view commit, std::size_t offset) {
      if (gap || commit.size() < kCommitHeaderBytes) return;
      const std::uint64_t first = little_endian(commit.substr(0, 8));
      if (first > sequence_ + 1) gap = offset;
      sequence_ = std::max(sequence_ + 1, first + little_endian(commit.substr(8, 4))) - 1;
    });
    if (gap) {
      return damaged(torn_log_ ? *torn_log_ + ", and later commits follow"
                               : fmt::format("commits are missing before byte {} of {}, so an earlier log or "
                                             "{} is lost or cut short",
                                             *gap, name, manifest_name_));
    }
    if (ending.resumes) return damaged(corrupt_at(name, ending) + ", and later commits follow");
    if (ending.intact_bytes < log.size()) torn_log_ = corrupt_at(name, ending);
    if (ending.whole_bytes == 0) {
      without_commits_.push_back(name);
    } else {
      log.resize(ending.whole_bytes);
      newest_log_ = {name, std::move(log)};
    }
    return {};
  }

  // A crash leaves tables that the MANIFEST does not list yet, but only beside what they were made from.
  Result<void> check_tables() const {
    const auto present = numbered_files(".sst");
    for (const std::uint64_t number : manifest_.tables) {
      if (present.contains(number)) continue;
      return damaged(fmt::format("{:06}.sst is missing, or the end of {} is", number, manifest_name_));
    }
    for (const auto& [number, name] : present) {
      if (manifest_.tables.contains(number) || manifest_.older_tables.contains(number)) continue;
      if (!table_is_ahead_of(sequence_, env_, path_of(name))) continue;
      return damaged(
          fmt::format("{} holds commits that are in no log and that {} does not list", name, manifest_name_));
    }
    return {};
  }

  Result<void> tidy() {
    if (untorn_manifest_) PERDURE_TRY(rewrite(manifest_name_, *untorn_manifest_));
    // Its last commit may be in the page cache only, and after a failed sync no further sync would write it.
    // A power cut during recovery would then leave a table that is ahead of the log.
    if (newest_log_) PERDURE_TRY(rewrite(newest_log_->first, newest_log_->second));
    for (const std::string& name : without_commits_) PERDURE_TRY(accessed(env_.DeleteFile(path_of(name))));
    return {};
  }

  Result<void> rewrite(const std::string& name, const std::string& content) {
    const std::string draft = path_of("recovery.new");
    PERDURE_TRY(accessed(rocksdb::WriteStringToFile(&env_, content, draft, /*should_sync=*/true)));
    return accessed(env_.RenameFile(draft, path_of(name)));
  }

  std::map<std::uint64_t, std::string> numbered_files(std::string_view suffix) const {
    std::map<std::uint64_t, std::string> files;
    for (const std::string& name : names_) {
      std::uint64_t number = 0;
      const auto [end, fault] = std::from_chars(name.data(), name.data() + name.size(), number);
      if (fault == std::errc() && end == suffix) files[number] = name;
    }
    return files;
  }

  std::string path_of(std::string_view name) const { return fmt::format("{}/{}", directory_, name); }

  Result<std::string> content_of(std::string_view name) const {
    std::string content;
    PERDURE_TRY(accessed(rocksdb::ReadFileToString(&env_, path_of(name), &content)));
    return content;
  }

  Result<void> accessed(const rocksdb::Status& status) const {
    if (status.ok()) return {};
    return Error{errors::kStore,
                 fmt::format("cannot open the store in {}: {}; check the disk's free space, health and "
                             "permissions, then start again",
                             directory_, status.ToString())};
  }

  static std::string corrupt_at(std::string_view name, const LogEnding& ending) {
    return fmt::format("{} is corrupt at byte {}", name, ending.intact_bytes);
  }

  Error damaged(std::string_view how) const {
    return {errors::kStore,
            fmt::format("the store in {} is damaged: {}{}; nothing was changed; restore the data "
                        "folder from a backup",
                        directory_, manifest_fault_, how)};
  }

  rocksdb::Env& env_;
  const std::string& directory_;
  std::vector<std::string> names_;
  std::string manifest_name_;
  Manifest manifest_;
  std::optional<std::string> untorn_manifest_;
  std::string manifest_fault_;           // Starts every complaint, if there is one.
  std::uint64_t sequence_ = 0;           // The last that recovery reaches without a gap.
  std::optional<std::string> torn_log_;  // Where the latest log with bad bytes at its end has them.
  std::optional<std::pair<std::string, std::string>> newest_log_;  // That has commits: its name and those.
  std::vector<std::string> without_commits_;
};

}  // namespace

Result<void> prepare_write_ahead_log(rocksdb::Env& env, const std::string& directory) {
  return RecoveryCheck(env, directory).run();
}

}  // namespace perdure
