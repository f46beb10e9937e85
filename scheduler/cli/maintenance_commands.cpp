// The commands for audit and maintenance, with their options and help.

#include "scheduler/cli/actions.hpp"

namespace perdure {

std::vector<CliCommand> maintenance_commands() {
  using enum Option::Kind;
  return {
      {"export",
       "Write a run's whole trail as JSON Lines",
       {{kOperand, "RUN", "", "The run's id"}},
       "`perdure verify` checks the file without the store.\n\nExample:\n  perdure export r1 > r1.jsonl",
       false,
       do_export},
      {"verify",
       "Check the hash chains of the store, of a run, or of an export",
       {{kOptionalOperand, "RUN", "",
         "A run's id, or an export: NAME.jsonl, a path with a /, or - for stdin"},
        {kValue, "--dag", "DAG", "Only runs of this DAG"},
        {kValue, "--head", "HASH", "With RUN: a head noted earlier, which the chain must still have"}},
       "It names the first bad record of each run, and then exits with 1.\n\nExamples:\n  perdure verify\n"
       "  perdure verify r1\n  perdure verify r1.jsonl --head \"$(cat r1.head)\"",
       false,
       do_verify},
      {"purge",
       "Remove the content of runs that have ended",
       {{kOptionalOperand, "RUN", "", "This run, whatever its age"},
        {kValue, "--older-than", "WHEN", "Runs that ended before a date, a time, or a duration ago"},
        {kValue, "--dag", "DAG", "Only runs of this DAG"},
        {kValues, "--state", "STATE,...", "Only runs in these states"},
        {kValue, "--session", "KEY", "With --dag: the runs of this session, whatever their age"},
        {kFlag, "--dry-run", "", "Show the runs and remove nothing"},
        {kFlag, "--yes", "", "Do not ask first; it asks only on a terminal"}},
       "With neither RUN nor --older-than it takes the runs that have outlived their DAG's `retention`.\n"
       "Run ids and tool keys stay taken, and the chains still verify.\n\nExamples:\n"
       "  perdure purge r1\n  perdure purge --older-than 90d --state success --dry-run\n  perdure purge "
       "--yes",
       true,
       do_purge},
      {"backup",
       "Copy the store to a folder, while runs go on",
       {{kOperand, "DIR", "", "A new or empty folder; with --server, on that machine"}},
       "Example:\n  perdure backup /backups/perdure/$(date +%F)",
       true,
       do_backup},
      {"restore",
       "Make a store from a backup",
       {{kOptionalOperand, "DIR", "", "The backup"},
        {kValue, "--as-of", "TIME",
         "In place of DIR: PostgreSQL's own tools have restored the --store to this time"},
        {kFlag, "--keep-tokens", "", "Keep the backup's tokens, also any that were revoked since"}},
       "The store must be absent or empty. Schedules are paused until `perdure unpause`, and runs that\n"
       "had not succeeded are held until `perdure resume`. Tokens are revoked.\n\nExample:\n  perdure "
       "restore "
       "/backups/perdure/2026-03-01 --data "
       "/var/lib/perdure/data",
       false,
       do_restore},
      {"copy",
       "Copy the data folder's store to PostgreSQL",
       {},
       "Stop the folder's daemon first. The database must be empty, and the folder's store can only be read\n"
       "afterwards.\n\nExample:\n  perdure copy --data /var/lib/perdure/data --store "
       "postgresql://perdure@db/perdure",
       false,
       do_copy},
  };
}

}  // namespace perdure
