#pragma once

#include <string>
#include <vector>

#include "journal/store.hpp"

namespace perdure {

struct Restored {
  Timestamp backed_up_at;
  std::uint64_t runs = 0;
  std::uint64_t held_runs = 0;
  std::vector<std::string> paused_dags;
};

// Gives a data folder that has no store the one in the backup, with its schedules paused and every run held
// that could go on. The store appears only once all that is on disk.
Result<Restored> restore_backup(const std::string& backup, const std::string& data_directory,
                                const std::string& actor, Timestamp now);

// The same for an empty store on PostgreSQL, by way of a temporary folder.
Result<Restored> restore_to_postgres(const std::string& backup, const std::string& url,
                                     const std::string& actor, Timestamp now);
// For a store on PostgreSQL that other tools have taken back to that time.
Result<Restored> hold_postgres_store(const std::string& url, Timestamp as_of, const std::string& actor,
                                     Timestamp now);

// What a restore does to the store, which nothing else may be using.
Result<Restored> hold_store(Store& store, Timestamp backed_up_at, const std::string& actor, Timestamp now);

}  // namespace perdure
