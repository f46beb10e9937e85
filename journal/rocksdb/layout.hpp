#pragma once

// The keys and values of the RocksDB store, as docs/stored-format.md describes them. Decoders return
// nothing for bytes that are malformed.

#include <array>

#include "journal/run_index.hpp"

namespace perdure {

// What changes with every append, kept apart from the larger summary.
struct HeadRow {
  std::uint64_t run_number = 0;  // Stands for the run's id in the keys of its records and messages.
  ChainHead chain;
  std::uint64_t messages_posted = 0;
  std::uint64_t messages_taken = 0;
};

using StateCounts = std::array<std::uint64_t, kRunStates>;

inline constexpr std::string_view kLastRunNumberKey = "l";
std::string head_key(std::string_view run_id);
std::string summary_key(std::string_view run_id);
std::string metadata_row(std::string_view name);
std::string counts_key(std::optional<std::string_view> dag);

std::string shelf_prefix(const Shelf& shelf);
std::string shelf_key(const Shelf& shelf, Timestamp created_at, std::string_view run_id);

std::string run_records_prefix(std::uint64_t run_number);
std::string channel_prefix(std::uint64_t run_number, Channel channel, TaskNumber task);
std::string record_key(std::uint64_t run_number, Channel channel, TaskNumber task, std::uint64_t sequence);

std::string mailbox_prefix(std::uint64_t run_number);
std::string message_key(std::uint64_t run_number, std::uint64_t message_number);

// The first key past all that start with the prefix.
std::string key_past(std::string_view prefix);

std::string encode_run_number(std::uint64_t run_number);
std::string encode_head_row(const HeadRow& head);
std::string encode_summary_row(const RunSummary& summary);
std::string encode_counts_row(const StateCounts& counts);
std::string encode_record_row(const StoredRecord& record);

std::optional<std::uint64_t> decode_run_number(std::string_view value);
std::optional<HeadRow> decode_head_row(std::string_view value);
std::optional<RunSummary> decode_summary_row(std::string_view run_id, std::string_view value);
std::optional<StateCounts> decode_counts_row(std::string_view value);
// Of a record in a newer format, only the version and what the key holds.
std::optional<StoredRecord> decode_record_row(std::string_view key, std::string_view value);
// These two take the key without its prefix.
std::optional<RunSortKey> decode_shelf_row(std::string_view key_tail);
std::optional<Message> decode_message_row(std::string_view key_tail, std::string_view value);

}  // namespace perdure
