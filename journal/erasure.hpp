#pragma once

// A run can hold millions of records, and a commit that rewrote them all would hold up every other one. So a
// store on disk purges in two steps. The purge's own commit only marks the run, and stores an Erasure. While
// that is there, reads leave the content out. Store::reclaim() then erases the content in bounded commits,
// takes it out of the files, and removes the Erasure last. Whoever calls it after a crash starts again.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "journal/store.hpp"

namespace perdure {

// The metadata keys with this prefix are the store's own, and a copy leaves them out.
inline constexpr std::string_view kPurgePrefix = "purge/";
// Format 1 erased a run in the purge's commit. This metadata key says only that the files may still hold some
// content.
inline constexpr std::string_view kUnreclaimedKey = "purge/unreclaimed";

inline constexpr std::size_t kRecordsErasedPerCommit = 4096;

// What is left to do of one run's purge.
struct Erasure {
  std::string run_id;
  std::uint64_t through = 0;               // The sequence of the last record that loses its content.
  std::vector<std::string> metadata_rows;  // As Append::purged_metadata.
};

std::string erasure_key(std::string_view run_id);
// The write that stores the Erasure of an append that purges its run.
SetMetadata erasure_of(const Append& purge);
Result<Erasure> decode_erasure(std::string_view run_id, std::string_view value);
Result<std::vector<Erasure>> pending_erasures(const Store& store);

}  // namespace perdure
