#include "scheduler/host/restore.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <algorithm>
#include <filesystem>

#include "journal/rocksdb/backup.hpp"
#include "journal/rocksdb/rocksdb_store.hpp"
#include "journal/rocksdb/store_folder.hpp"
#include "operators/descriptor.hpp"
#include "scheduler/host/data_folder.hpp"
#include "scheduler/host/shared_store.hpp"
#include "scheduler/runtime/lone_record.hpp"
#include "scheduler/runtime/new_run.hpp"
#include "scheduler/services/changes.hpp"
#include "scheduler/services/timetable.hpp"
#include "scheduler/services/tokens.hpp"

namespace perdure {
namespace {

Result<void> commit_restored(Store& store, const std::vector<Write>& writes) {
  PERDURE_ASSIGN(const auto outcomes, store.commit(writes));
  if (std::ranges::count(outcomes, WriteOutcome::kRefused) == 0) return {};
  return Error{errors::kStore,
               "the backup's lists do not agree with its runs; it is damaged, so use another"};
}

// The runs are not loaded, so what was under way at the backup is settled only when they are resumed.
Result<void> hold_runs(Store& store, RunFilter filter, const std::string& actor, Timestamp now,
                       Restored& restored) {
  filter.limit = Limits::kLargestPage;
  for (;;) {
    PERDURE_ASSIGN(const std::vector<RunSummary> page, store.list(filter));
    if (page.empty()) return {};
    std::vector<Write> writes;
    for (const RunSummary& summary : page) {
      PERDURE_ASSIGN(const StoredRun run, RunReader(store).find(summary.id));
      writes.emplace_back(
          append_lone_record(run.head, as_held(summary), RunHeld{restored.backed_up_at}, now, actor));
    }
    PERDURE_TRY(commit_restored(store, writes));
    restored.held_runs += page.size();
    filter.after.emplace(page.back().created_at, page.back().id);
  }
}

Result<Restored> restore_into(const std::string& folder, const std::string& backup, Timestamp backed_up_at,
                              const RestoreRequest& request) {
  PERDURE_TRY(unpack_backup(backup, folder));
  PERDURE_ASSIGN(const auto store, open_rocksdb_store(folder));
  return hold_store(*store, backed_up_at, request);
}

Error store_in_the_way(const std::string& data_directory) {
  return {errors::kConflict,
          fmt::format("{0} already has a store, and a restore replaces nothing; stop its daemon and move {1} "
                      "away, or name another folder with --data",
                      data_directory, store_path_in(data_directory))};
}

}  // namespace

Result<Restored> hold_store(Store& store, Timestamp backed_up_at, const RestoreRequest& request) {
  using enum RunState;
  const std::string& actor = request.actor;
  const Timestamp now = request.now;
  Restored restored{backed_up_at};
  // One that had failed is the likeliest to have been retried since.
  PERDURE_TRY(
      hold_runs(store, {.states = {kQueued, kRunning, kWaiting, kFailed, kCancelled}}, actor, now, restored));
  // An answer would set these going again.
  PERDURE_TRY(hold_runs(store, {.states = {kSuccess}, .with_interrupts = true}, actor, now, restored));
  std::vector<Write> writes{change_metadata(now, 0, actor, "restore", format_timestamp(backed_up_at))};
  PERDURE_ASSIGN(restored.paused_dags, pause_for_restore(store, actor, now, writes));
  if (!request.keeps_tokens) {
    PERDURE_ASSIGN(const auto tokens, store.metadata_under(kTokenPrefix));
    for (const auto& [name, text] : tokens) {
      restored.revoked_tokens.push_back(name.substr(std::string_view(kTokenPrefix).size()));
      writes.emplace_back(SetMetadata{name, text, std::nullopt});
    }
  }
  PERDURE_TRY(commit_restored(store, writes));
  PERDURE_ASSIGN(const auto counts, store.count(std::nullopt));
  for (const auto& count : counts) restored.runs += count.second;
  return restored;
}

Result<Restored> restore_backup(const std::string& backup, const std::string& data_directory,
                                const RestoreRequest& request) {
  PERDURE_ASSIGN(const Timestamp backed_up_at, time_of_backup(backup));
  PERDURE_TRY(prepare_data_folder(data_directory));
  const Descriptor lock(::open(data_directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (::flock(lock.number(), LOCK_EX | LOCK_NB) != 0) {
    return Error{errors::kStoreBusy,
                 fmt::format("another restore is writing to {}; wait for it", data_directory)};
  }
  if (has_store(data_directory)) return store_in_the_way(data_directory);

  const std::string draft = restoring_path_in(data_directory);
  std::error_code fault;
  std::filesystem::remove_all(draft, fault);
  Result<Restored> restored = restore_into(draft, backup, backed_up_at, request);
  if (restored && ::rename(draft.c_str(), store_path_in(data_directory).c_str()) != 0)
    restored = store_in_the_way(data_directory);
  std::filesystem::remove_all(draft, fault);
  if (restored) PERDURE_TRY(sync_folder(data_directory));
  return restored;
}

Result<Restored> restore_to_postgres(const std::string& backup, const std::string& url,
                                     const RestoreRequest& request) {
  std::error_code ignored;
  const std::string folder =
      (std::filesystem::temp_directory_path(ignored) / ("perdure-" + random_hex(8))).string();
  Result<Restored> restored = restore_backup(backup, folder, request);
  if (const auto copied = restored ? copy_to_postgres(folder, url) : Copied(); !copied)
    restored = copied.error();
  std::filesystem::remove_all(folder, ignored);
  return restored;
}

Result<Restored> hold_postgres_store(const std::string& url, Timestamp as_of, const RestoreRequest& request) {
  if (as_of > request.now)
    return Error{errors::kUsage, "--as-of is the time that the backup is of, which cannot be in the future"};
  PERDURE_ASSIGN(const auto store, open_postgres_store({url}));
  PERDURE_ASSIGN(const auto runs, store->count(std::nullopt));
  PERDURE_ASSIGN(const auto metadata_rows, store->metadata_from("", "", 1));
  if (runs.empty() && metadata_rows.empty())
    return Error{
        errors::kNotFound,
        "that database has no runs or settings; check the URL, and restore it with PostgreSQL's tools first"};
  PERDURE_ASSIGN(const std::vector<Member> members, store->membership()->members());
  if (members.size() == 1) return hold_store(*store, as_of, request);
  return Error{
      errors::kConflict,
      fmt::format("{} is using the store; stop it, or wait for its lease to run out", members.front().name)};
}

}  // namespace perdure
