#pragma once

#include <string_view>
#include <vector>

#include "journal/postgres/link.hpp"

namespace perdure {

// The bytes of schema_1.sql.
std::string_view postgres_schema_1();

// Script N takes the schema from version N - 1 to N.
inline std::vector<std::string_view> postgres_migrations() {
  // Version 2 changes no table. Its number keeps a release that cannot read format 2 out of the database.
  return {postgres_schema_1(), "DROP FUNCTION perdure.put_purges"};
}

// Creates the schema or brings it up to date, in one transaction. It refuses a later version, and to migrate
// while any member has a lease.
Result<void> migrate_postgres(const PgLink& link, const std::vector<std::string_view>& migrations);

}  // namespace perdure
