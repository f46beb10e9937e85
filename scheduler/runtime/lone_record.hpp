#pragma once

#include "journal/record_codec.hpp"
#include "journal/store.hpp"

namespace perdure {

// Adds one record to a run that nobody has loaded, and takes the run over to do so.
inline Append append_lone_record(const ChainHead& head, RunSummary summary, const StateRecord& body,
                                 Timestamp now, std::string actor) {
  Append append{
      .run_id = summary.id, .expected_sequence = head.sequence, .head = head, .summary = std::move(summary)};
  ++append.head.epoch;
  append.records.push_back(
      seal(append.head, now, std::move(actor), Channel::kState, kWholeRun, encode_content(body)));
  return append;
}

}  // namespace perdure
