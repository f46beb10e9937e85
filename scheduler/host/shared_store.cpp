#include "scheduler/host/shared_store.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <cstdlib>
#include <filesystem>

#include "scheduler/host/data_folder.hpp"
#include "scheduler/http/client.hpp"
#include "scheduler/http/server.hpp"
#include "scheduler/runtime/new_run.hpp"

namespace perdure {
namespace {

// Both have the copy's id, which is how a copy that was cut off between its last two steps is known.
std::string unfinished_copy_key() { return std::string(kCopyPrefix) + "unfinished"; }
std::string copied_away_key() { return std::string(kCopyPrefix) + "moved"; }

Result<void> swap_metadata(Store& store, const SetMetadata& set) {
  PERDURE_ASSIGN(const auto outcomes, store.commit(std::vector<Write>{set}));
  if (outcomes.front() == WriteOutcome::kApplied) return {};
  return Error{errors::kConflict, "another copy to that store is under way"};
}

Error copied_away(const std::string& mark) {
  const auto parsed = parse_json(mark);
  return {errors::kConflict, fmt::format("this data folder's store was copied to {}, and can now only be "
                                         "read; give that URL with --store",
                                         parsed ? json_text(*parsed, "to") : "PostgreSQL")};
}

// Whoever joins later finds the mark.
Result<void> reserve_for_copy(Store& target, const std::string& place,
                              const std::optional<std::string>& unfinished, const std::string& mark) {
  PERDURE_ASSIGN(const auto runs, target.count(std::nullopt));
  PERDURE_ASSIGN(const auto metadata_rows, target.metadata_from("", "", 1));
  if (!unfinished && (!runs.empty() || !metadata_rows.empty())) {
    return Error{errors::kConflict,
                 fmt::format("{} already has runs or settings, and a copy replaces nothing; use a new "
                             "database, or drop its schema `perdure`",
                             place)};
  }
  PERDURE_TRY(swap_metadata(target, {unfinished_copy_key(), unfinished, mark}));
  PERDURE_ASSIGN(const std::vector<Member> members, target.membership()->members());
  if (members.size() == 1) return {};
  PERDURE_TRY(swap_metadata(target, {unfinished_copy_key(), mark, unfinished}));
  return Error{errors::kConflict, fmt::format("{} is using {}; stop it, or wait for its lease to run out",
                                              members.front().name, place)};
}

}  // namespace

Result<void> check_not_in_transit(const Store& store, bool takes_work) {
  PERDURE_ASSIGN(const auto marks, store.metadata_under(kCopyPrefix));
  if (marks.contains(unfinished_copy_key())) {
    return Error{errors::kConflict,
                 "a copy to this store has not finished; wait for it, or run its `perdure copy` or `perdure "
                 "restore` again"};
  }
  const auto moved = marks.find(copied_away_key());
  return moved != marks.end() && takes_work ? copied_away(moved->second) : Result<void>();
}

Result<Copied> copy_to_postgres(const std::string& data_directory, const std::string& url) {
  PERDURE_ASSIGN(const std::string place, describe_postgres_url(url));
  if (!has_store(data_directory))
    return Error{errors::kNotFound,
                 fmt::format("{} has no store; name the data folder with --data", data_directory)};
  auto source = open_store_in(data_directory);
  if (!source && source.error().type == errors::kStoreBusy)
    return Error{errors::kStoreBusy,
                 fmt::format("a process is using {}; stop its daemon first", data_directory)};
  PERDURE_TRY(source);
  PERDURE_ASSIGN(const auto moved, (*source)->metadata(copied_away_key()));
  PERDURE_ASSIGN(const auto target, open_postgres_store({url}));
  PERDURE_ASSIGN(const auto unfinished, target->metadata(unfinished_copy_key()));
  if (moved && moved != unfinished) return copied_away(*moved);

  const std::string mark = moved.value_or(to_json(JsonObject{{"to", place}, {"id", random_hex(8)}}));
  PERDURE_TRY(reserve_for_copy(*target, place, unfinished, mark));
  if (unfinished) PERDURE_TRY(empty_postgres_store(url, unfinished_copy_key()));
  PERDURE_ASSIGN(const Copied copied, copy_store(**source, *target));
  PERDURE_TRY(swap_metadata(**source, {copied_away_key(), moved, mark}));
  PERDURE_TRY(swap_metadata(*target, {unfinished_copy_key(), mark, std::nullopt}));
  return copied;
}

Result<void> check_nothing_left_behind(const std::string& data_directory) {
  if (!has_store(data_directory)) return {};
  PERDURE_ASSIGN(const auto store, open_store_in(data_directory));
  PERDURE_ASSIGN(const auto moved, store->metadata(copied_away_key()));
  if (moved) return {};
  return Error{errors::kConflict,
               fmt::format("{} has a store of its own, whose runs and tool keys would be left behind; move "
                           "it with `perdure copy`, or name another folder with --data",
                           data_directory)};
}

// A URL that leaves out the host or the database can lead elsewhere in another process.
bool is_folder_of(const std::string& data_directory, const std::string& url) {
  const auto place = describe_postgres_url(url);
  return place && !place->starts_with("postgresql:///") && !place->starts_with("postgresql://:") &&
         !place->ends_with('/') && *place == shared_store_noted_in(data_directory);
}

Result<OwnSocket> listen_beside_shared_store(HttpServer& server, const std::string& data_directory) {
  if (!data_directory.empty()) {
    PERDURE_TRY(prepare_data_folder(data_directory));
    OwnSocket own{socket_path_in(data_directory),
                  Descriptor(::open(data_directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)), true};
    if (::flock(own.keeper.number(), LOCK_EX | LOCK_NB) == 0 &&
        !make_api_client({.socket_path = own.path})->call({.method = "GET", .path = {"healthz"}})) {
      PERDURE_TRY(server.listen_local(own.path));
      return own;
    }
  }
  // It loses its name at once, so that nothing is left behind however the process ends.
  std::error_code fault;
  std::string folder = (std::filesystem::temp_directory_path(fault) / "perdure-XXXXXX").string();
  if (fault || ::mkdtemp(folder.data()) == nullptr)
    return Error{errors::kConfiguration,
                 "cannot make a temporary folder; set TMPDIR to one that can be written"};
  const Result<void> listening = server.listen_local(socket_path_in(folder));
  Descriptor socket(::open(socket_path_in(folder).c_str(), O_PATH | O_CLOEXEC));
  std::filesystem::remove_all(folder, fault);
  PERDURE_TRY(listening);
  return OwnSocket{fmt::format("/proc/self/fd/{}", socket.number()), std::move(socket)};
}

}  // namespace perdure
