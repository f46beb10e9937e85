#pragma once

#include <span>
#include <vector>

#include "engine/state/run.hpp"

namespace perdure {

// Something that a DAG's `notify` asks to hear of.
struct RunEvent {
  NotifyOn type = NotifyOn::kInterrupt;
  std::uint64_t sequence = 0;  // Of the record that it follows from.
  JsonObject members;          // All of kEventMembers. The id is null, since each entry's copy has its own.
};

// The events in one decision's records, which the run has applied, for which the DAG has an entry.
// `sequence` is the first record's. Without a `page_url` the events have no links.
std::vector<RunEvent> events_to_notify(const Run& run, std::span<const Record> records,
                                       std::uint64_t sequence, std::string_view page_url);

}  // namespace perdure
