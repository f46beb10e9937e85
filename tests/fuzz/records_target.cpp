// The input's first line says what the rest is: "content", one record a line; "export"; "log"; "holders", the
// metadata key of a tool's key; or else a row's key, a divider and its value.

#include "engine/dag/compile.hpp"
#include "journal/record_codec.hpp"
#include "journal/rocksdb/layout.hpp"
#include "scheduler/runtime/key_holders.hpp"
#include "tests/fuzz/input.hpp"
#include "tests/fuzz/properties.hpp"
#include "tests/fuzz/stored_files.hpp"
#include "tests/fuzz/targets.hpp"

namespace perdure {
namespace {

void check_stored_content(const StoredRecord& stored) {
  const auto record = decode_record(stored, restore_dag);
  if (!record) {
    require(record.error().type == errors::kStore, record.error().type);
    return require_message(record.error().message);
  }
  require(record->channel() == stored.envelope.channel, "it was read as a record of another channel");
  stored_and_read(record->body);
}

// A line starts with its channel's digit, or with "t" for a target alone.
void check_content_line(std::string_view line) {
  const std::string_view content = line.substr(1);
  if (line.front() != 't') {
    return check_stored_content(
        {{.channel = static_cast<Channel>(line.front() - '0')}, Content{.bytes = std::string(content)}});
  }
  auto json = parse_json(content);
  const auto target = decode_target(json ? *std::move(json) : Json());
  if (!target) return require_message(target.error().message);
  const auto again = decode_target(*parse_json(encode_target(*target)));
  require(again && *again == *target, content);
}

void check_record_row(std::string_view key, std::string_view value) {
  const std::optional<StoredRecord> record = decode_record_row(key, value);
  if (!record) return;
  const Envelope& envelope = record->envelope;
  if (envelope.version > kFormatVersion) return require(!verify_record("r1", *record));
  const std::string written = record_key(1, envelope.channel, envelope.task, envelope.sequence);
  require(decode_record_row(written, encode_record_row(*record)) == record);
  require(written.starts_with(run_records_prefix(1)) && written < key_past(run_records_prefix(1)));
  check_stored_content(*record);
}

// A record that is changed in any way that shows no longer verifies.
void check_changed_row(std::string_view change) {
  ChainHead head = empty_chain("r1");
  const StoredRecord sealed = seal_repeatably(head, R"({"text":"hi"})");
  std::string value = encode_record_row(sealed);
  for (; change.size() >= 2; change.remove_prefix(2)) {
    char& byte = value[static_cast<unsigned char>(change[0]) % value.size()];
    byte = static_cast<char>(byte ^ change[1]);
  }
  const std::optional<StoredRecord> read = decode_record_row(record_key(1, Channel::kLog, 1, 1), value);
  if (read) require(bool(verify_chain("r1", {&*read, 1}, head)) == (read == sealed));
}

void check_other_rows(std::string_view key, std::string_view value) {
  if (const auto head = decode_head_row(value)) {
    const auto again = decode_head_row(encode_head_row(*head));
    require(again && again->chain == head->chain && again->run_number == head->run_number);
    require(again->messages_posted == head->messages_posted && again->messages_taken == head->messages_taken);
    require(head->messages_taken <= head->messages_posted &&
            !decode_head_row(value.substr(0, value.size() - 1)));
  }
  if (const auto summary = decode_summary_row(key, value)) {
    require(decode_summary_row(key, encode_summary_row(*summary)) == summary);
    const Shelf shelf{summary->dag, summary->state};
    const std::string listed = shelf_key(shelf, summary->created_at, key);
    require(!name_of(summary->state).empty() && listed < key_past(shelf_prefix(shelf)));
    require(decode_shelf_row(listed.substr(shelf_prefix(shelf).size())) ==
            RunSortKey(summary->created_at, key));
  }
  if (const auto counts = decode_counts_row(value)) {
    require(decode_counts_row(encode_counts_row(*counts)) == counts);
    // Keys sort as their numbers do.
    const auto [run, other_run, sequence, other_sequence, message, other_message] = *counts;
    require((record_key(run, Channel::kLog, 1, sequence) <=>
             record_key(other_run, Channel::kLog, 1, other_sequence)) ==
            (std::pair(run, sequence) <=> std::pair(other_run, other_sequence)));
    require((message_key(run, message) <=> message_key(run, other_message)) == (message <=> other_message));
  }
  if (const auto number = decode_run_number(value))
    require(decode_run_number(encode_run_number(*number)) == number);
  if (const auto message = decode_message_row(key, value))
    require(message->body == value && message->number == decode_run_number(key));
  if (const auto sort_key = decode_shelf_row(key))
    require(shelf_key({}, sort_key->first, sort_key->second).ends_with(key));
}

void check_key_holders(std::string_view text) {
  const auto stored = parse_json(text);
  const auto holders = decode_holders("key", stored ? *stored : Json());
  if (!holders) return require_message(holders.error().message);
  const Json written = encode_holders(*holders);
  const auto again = decode_holders("key", written);
  require(again && encode_holders(*again) == written, text);
}

}  // namespace

void fuzz_records(std::string_view input) {
  const std::string_view kind = take_input_part(input);
  if (kind == "export") return check_export_file(input);
  if (kind == "log") return check_log_file(input);
  if (kind == "holders") return check_key_holders(input);
  if (kind == "content") {
    while (!input.empty()) {
      if (const std::string_view line = take_input_part(input); !line.empty()) check_content_line(line);
    }
    return;
  }
  const std::string_view key = take_input_part(input, kInputDivider);
  check_record_row(key, input);
  check_changed_row(key);
  check_other_rows(key, input);
}

}  // namespace perdure
