#pragma once

#include "journal/postgres/link.hpp"
#include "journal/store.hpp"

namespace perdure {

// Store::reclaim() for PostgreSQL. Its statements are no commits of the member, so they never lock the row
// that the lease is renewed in. Several members may be at it at once. What is left in free space, the
// write-ahead log, standbys and archives is beyond a client's reach.
Result<void> erase_purged_rows(const Store& store, const PgLink& link);

}  // namespace perdure
