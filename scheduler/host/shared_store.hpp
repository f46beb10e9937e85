#pragma once

// A store on PostgreSQL in place of the one in the data folder, and the way from one to the other.

#include <memory>
#include <string>

#include "journal/postgres/postgres_store.hpp"
#include "journal/rocksdb/copy.hpp"
#include "operators/descriptor.hpp"

namespace perdure {

class HttpServer;

// Refuses a store that is half copied, and one that has been copied away unless it is only to be read.
Result<void> check_not_in_transit(const Store& store, bool takes_work);

// Copies the store of a data folder, which nobody may be using, to an empty one on PostgreSQL. The old one
// can then only be read, since otherwise both would carry its runs on. If this fails it can be asked for
// again.
Result<Copied> copy_to_postgres(const std::string& data_directory, const std::string& url);

// Refuses a data folder whose own store has not been copied away: its runs, keys and ticks would be
// forgotten.
Result<void> check_nothing_left_behind(const std::string& data_directory);

// Whether the folder's last daemon was on this store.
bool is_folder_of(const std::string& data_directory, const std::string& url);

// The socket of a process on a shared store, which has no folder to hold.
struct OwnSocket {
  std::string path;
  Descriptor keeper;  // The path leads to the socket for as long as this is open.
  bool is_in_folder = false;
};
// In the data folder if one is given and no other process serves that; otherwise for this process alone.
Result<OwnSocket> listen_beside_shared_store(HttpServer& server, const std::string& data_directory);

}  // namespace perdure
