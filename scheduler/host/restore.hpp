#pragma once

#include <string>
#include <vector>

#include "journal/store.hpp"

namespace perdure {

struct RestoreRequest {
  std::string actor;
  Timestamp now;
  // Otherwise all are revoked, since the backup cannot tell which of them have been since.
  bool keeps_tokens = false;
};

struct Restored {
  Timestamp backed_up_at;
  std::uint64_t runs = 0;
  std::uint64_t held_runs = 0;
  std::vector<std::string> paused_dags;
  std::vector<std::string> revoked_tokens;
};

// Gives a data folder that has no store the one in the backup, with its schedules paused and every run held
// that could go on. The store appears only once all that is on disk.
Result<Restored> restore_backup(const std::string& backup, const std::string& data_directory,
                                const RestoreRequest& request);

// The same for an empty store on PostgreSQL, by way of a temporary folder.
Result<Restored> restore_to_postgres(const std::string& backup, const std::string& url,
                                     const RestoreRequest& request);
// For a store on PostgreSQL that other tools have taken back to that time.
Result<Restored> hold_postgres_store(const std::string& url, Timestamp as_of, const RestoreRequest& request);

// What a restore does to the store, which nothing else may be using.
Result<Restored> hold_store(Store& store, Timestamp backed_up_at, const RestoreRequest& request);

}  // namespace perdure
