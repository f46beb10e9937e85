#include "journal/rocksdb/backup.hpp"

#include <fmt/core.h>
#include <rocksdb/db.h>
#include <rocksdb/utilities/backup_engine.h>

#include <algorithm>
#include <filesystem>

#include "engine/base/json.hpp"
#include "journal/envelope.hpp"
#include "journal/rocksdb/store_folder.hpp"

namespace perdure {
namespace {

constexpr const char* kBackupMarker = "/BACKUP";

Result<void> check_backup_target(const std::string& directory, const std::string& store_directory) {
  namespace fs = std::filesystem;
  std::error_code fault;
  const fs::path store = fs::weakly_canonical(store_directory, fault);
  const fs::path target = fs::weakly_canonical(directory, fault);
  if (std::ranges::mismatch(store, target).in1 == store.end()) {
    return Error{errors::kUsage, fmt::format("{} is inside the store; choose a folder elsewhere", directory)};
  }
  PERDURE_TRY(create_folder_durably(directory));
  PERDURE_ASSIGN(const std::optional<std::string> held, first_name_in(directory));
  if (!held) return {};
  return Error{
      errors::kConflict,
      fmt::format(R"({} already holds "{}", and a backup replaces nothing; choose a new or empty folder)",
                  directory, *held)};
}

rocksdb::Status copy_to_backup(rocksdb::DB& db, const std::string& directory, Timestamp now,
                               std::uint64_t& bytes) {
  rocksdb::BackupEngine* opened = nullptr;
  rocksdb::Status status =
      rocksdb::BackupEngine::Open(rocksdb::BackupEngineOptions(directory), db.GetEnv(), &opened);
  const std::unique_ptr<rocksdb::BackupEngine> engine(opened);
  if (status.ok()) status = engine->CreateNewBackup(&db, /*flush_before_backup=*/true);
  rocksdb::BackupInfo made;
  if (status.ok()) status = engine->GetLatestBackupInfo(&made);
  bytes = made.size;
  rocksdb::Env& env = *rocksdb::Env::Default();
  const JsonObject marker{{"perdure_backup", kFormatVersion}, {"created_at", format_timestamp(now)}};
  if (status.ok())
    status = rocksdb::WriteStringToFile(&env, to_json(marker) + "\n", directory + kBackupMarker, true);
  std::unique_ptr<rocksdb::Directory> folder;
  if (status.ok()) status = env.NewDirectory(directory, &folder);
  return status.ok() ? folder->Fsync() : status;
}

}  // namespace

Result<std::uint64_t> write_backup(rocksdb::DB& db, const std::string& directory, Timestamp now) {
  PERDURE_TRY(check_backup_target(directory, db.GetName()));
  std::error_code fault;
  std::filesystem::permissions(directory, std::filesystem::perms::owner_all,
                               fault);  // Not on every file system.
  std::uint64_t bytes = 0;
  const rocksdb::Status status = copy_to_backup(db, directory, now, bytes);
  if (status.ok()) return bytes;
  for (const char* part : {kBackupMarker, "/meta", "/private", "/shared_checksum"})
    std::filesystem::remove_all(directory + part, fault);
  return Error{errors::kStore,
               fmt::format("no backup was made in {}: {}; check that folder's free space and permissions",
                           directory, status.ToString())};
}

Result<Timestamp> time_of_backup(const std::string& directory) {
  constexpr std::uintmax_t kMarkerBytes = 4096;
  const std::string path = directory + kBackupMarker;
  std::error_code fault;
  std::string text;
  if (std::filesystem::file_size(path, fault) <= kMarkerBytes)
    rocksdb::ReadFileToString(rocksdb::Env::Default(), path, &text).PermitUncheckedError();
  const auto marker = parse_json(text);
  const Json* format = marker ? json_member(*marker, "perdure_backup") : nullptr;
  const std::int64_t version = format != nullptr && format->is_int64() ? format->get_int64() : 0;
  if (version > kFormatVersion) {
    return Error{
        errors::kStore,
        fmt::format(
            "the backup in {} has format {}, but this Perdure reads formats up to {}; upgrade Perdure",
            directory, version, kFormatVersion)};
  }
  const auto time = parse_timestamp(version > 0 ? json_text(*marker, "created_at") : "");
  if (time) return *time;
  return Error{
      errors::kUsage,
      fmt::format("{} is not a finished backup: its file BACKUP is missing or cannot be read; name a "
                  "folder that `perdure backup` made",
                  directory)};
}

Result<void> unpack_backup(const std::string& directory, const std::string& store_directory) {
  // The backup engine empties its target, so the folder's own marker comes afterwards.
  PERDURE_TRY(create_folder_durably(store_directory));
  rocksdb::BackupEngineReadOnly* opened = nullptr;
  rocksdb::Status status = rocksdb::BackupEngineReadOnly::Open(rocksdb::BackupEngineOptions(directory),
                                                               rocksdb::Env::Default(), &opened);
  const std::unique_ptr<rocksdb::BackupEngineReadOnly> engine(opened);
  if (status.ok()) status = engine->RestoreDBFromLatestBackup(store_directory, store_directory);
  if (status.ok()) return StoreFolder::adopt(store_directory);
  const bool is_damaged = status.IsCorruption() || status.IsNotFound() || status.IsPathNotFound();
  return Error{errors::kStore,
               fmt::format("the backup in {} cannot be restored: {}; {}", directory, status.ToString(),
                           is_damaged ? "it is damaged, so use another"
                                      : "check free space and permissions, then try again")};
}

}  // namespace perdure
