#include "scheduler/host/data_folder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "journal/rocksdb/rocksdb_store.hpp"
#include "journal/rocksdb/store_folder.hpp"

namespace perdure {
namespace {

std::string shared_note_in(const std::string& data_directory) { return data_directory + "/shared-store"; }

// The journal holds customers' data, and whoever reaches the socket can run commands as the owner.
Result<void> make_private_folder(const std::filesystem::path& folder) {
  std::error_code error;
  if (const auto made = create_folder_durably(folder); !made)
    return Error{errors::kStore, made.error().message + "; name another folder with --data"};
  if (!std::filesystem::is_directory(folder, error)) error = std::make_error_code(std::errc::not_a_directory);
  if (!error) std::filesystem::permissions(folder, std::filesystem::perms::owner_all, error);
  if (!error) return {};
  return Error{errors::kStore, fmt::format("cannot use {} for data: {}; name another folder with --data",
                                           folder.string(), error.message())};
}

// A folder that also holds other things, such as `.`, is not ours to close to others.
bool holds_other_files(const std::string& data_directory) {
  std::error_code error;
  return std::ranges::any_of(std::filesystem::directory_iterator(data_directory, error),
                             [&](const auto& entry) {
                               return entry.path() != store_path_in(data_directory) &&
                                      entry.path() != socket_path_in(data_directory) &&
                                      entry.path() != shared_note_in(data_directory) &&
                                      entry.path() != restoring_path_in(data_directory);
                             });
}

}  // namespace

std::string store_path_in(const std::string& data_directory) { return data_directory + "/store"; }
std::string socket_path_in(const std::string& data_directory) { return data_directory + "/api.sock"; }
std::string restoring_path_in(const std::string& data_directory) {
  return data_directory + "/store.restoring";
}

bool has_store(const std::string& data_directory) {
  std::error_code error;
  return std::filesystem::exists(store_path_in(data_directory), error) || error;
}

Result<void> note_shared_store(const std::string& data_directory, const std::string& place) {
  if (std::ofstream(shared_note_in(data_directory)) << place << '\n' << std::flush) return {};
  return Error{errors::kStore, fmt::format("cannot write {}; name another folder with --data",
                                           shared_note_in(data_directory))};
}

void forget_shared_store(const std::string& data_directory) {
  std::error_code absent;
  std::filesystem::remove(shared_note_in(data_directory), absent);
}

std::string shared_store_noted_in(const std::string& data_directory) {
  std::string place;
  std::getline(std::ifstream(shared_note_in(data_directory)), place);
  return place;
}

bool belongs_to_shared_store(const std::string& data_directory) {
  std::error_code ignored;
  return std::filesystem::exists(shared_note_in(data_directory), ignored) && !has_store(data_directory);
}

Result<void> prepare_data_folder(const std::string& data_directory) {
  return holds_other_files(data_directory) ? Result<void>() : make_private_folder(data_directory);
}

Result<std::unique_ptr<Store>> open_store_in(const std::string& data_directory) {
  if (belongs_to_shared_store(data_directory)) {
    return Error{
        errors::kConflict,
        fmt::format("{} is the folder of a daemon on {}; give --store or set PERDURE_STORE. For a "
                    "separate store in that folder, delete {}",
                    data_directory, shared_store_noted_in(data_directory), shared_note_in(data_directory))};
  }
  PERDURE_TRY(prepare_data_folder(data_directory));
  PERDURE_TRY(make_private_folder(store_path_in(data_directory)));
  return open_rocksdb_store(store_path_in(data_directory));
}

}  // namespace perdure
