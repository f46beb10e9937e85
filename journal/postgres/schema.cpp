#include "journal/postgres/schema.hpp"

#include <fmt/core.h>

namespace perdure {
namespace {

Result<std::uint64_t, PgFault> schema_version(PgConnection& connection) {
  PERDURE_ASSIGN(const PgRows found,
                 connection.run(PgStatement(
                     "SELECT FROM pg_tables WHERE schemaname = 'perdure' AND tablename = 'version'")));
  if (found.size() == 0) return 0;
  PERDURE_ASSIGN(const PgRows version, connection.run(PgStatement("SELECT number FROM perdure.version")));
  return version.number(0, 0);
}

// Returns the version that it leaves. Closing the connection undoes what is unfinished.
Result<std::uint64_t, PgFault> apply_migrations(PgConnection& connection,
                                                const std::vector<std::string_view>& migrations) {
  PERDURE_ASSIGN(std::uint64_t version, schema_version(connection));
  if (version >= migrations.size()) return version;
  PERDURE_TRY(
      connection.run_script("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '30s'; SELECT "
                            "pg_advisory_xact_lock(1885696611, 0)"));
  PERDURE_ASSIGN(version, schema_version(connection));
  if (version >= migrations.size()) return version;
  if (version == 0) {
    // An administrator may have made the schema, for a role that cannot.
    PERDURE_TRY(connection.run_script(
        "DO $$ BEGIN IF to_regnamespace('perdure') IS NULL THEN CREATE SCHEMA perdure; END IF; END $$;"
        "CREATE TABLE perdure.version (number bigint NOT NULL); INSERT INTO perdure.version VALUES (0)"));
  } else {
    PERDURE_TRY(connection.run_script("LOCK perdure.members"));
    PERDURE_ASSIGN(
        const PgRows users,
        connection.run(PgStatement("SELECT FROM perdure.members WHERE expires_at > clock_timestamp()")));
    if (users.size() > 0) return version;
  }
  for (; version < migrations.size(); ++version)
    PERDURE_TRY(connection.run_script(std::string(migrations[version])));
  PERDURE_TRY(connection.run_script(fmt::format("UPDATE perdure.version SET number = {}; COMMIT", version)));
  return version;
}

}  // namespace

Result<void> migrate_postgres(const PgLink& link, const std::vector<std::string_view>& migrations) {
  const auto connection = link.connect();
  if (!connection) return link.error_of(connection.error());
  const auto version = apply_migrations(**connection, migrations);
  if (!version) return link.error_of(version.error());
  if (*version == migrations.size()) return {};
  const bool is_newer = *version > migrations.size();
  return link.error_of(
      {"XX000",
       fmt::format("its schema has version {}, and this build's is {}; {}", *version, migrations.size(),
                   is_newer ? "use a later release of Perdure"
                            : "stop every process that uses it, so that it can be migrated")});
}

}  // namespace perdure
