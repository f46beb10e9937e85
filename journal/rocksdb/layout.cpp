#include "journal/rocksdb/layout.hpp"

#include "journal/bytes.hpp"
#include "journal/name_range.hpp"

namespace perdure {
namespace {

std::string named_key(char tag, std::string_view name) { return std::string(1, tag).append(name); }

std::string with_number(std::string key, std::uint64_t number) {
  put_number(key, number);
  return key;
}

std::string scoped_key(char tag, std::optional<std::string_view> dag) {
  std::string key{tag, dag ? '\1' : '\0'};
  if (dag) put_text(key, *dag);
  return key;
}

template <class Row>
std::optional<Row> if_read_whole(const ByteReader& reader, Row row) {
  if (!reader.ok() || !reader.at_end()) return std::nullopt;
  return row;
}

}  // namespace

std::string head_key(std::string_view run_id) { return named_key('h', run_id); }
std::string summary_key(std::string_view run_id) { return named_key('s', run_id); }
std::string metadata_row(std::string_view name) { return named_key('c', name); }
std::string counts_key(std::optional<std::string_view> dag) { return scoped_key('n', dag); }

std::string shelf_prefix(const Shelf& shelf) {
  const char unless_purged = shelf.with_interrupts ? 'w' : 'i';
  return with_number(scoped_key(shelf.purged ? 'p' : unless_purged, shelf.dag),
                     static_cast<std::uint64_t>(shelf.state));
}

std::string shelf_key(const Shelf& shelf, Timestamp created_at, std::string_view run_id) {
  std::string key = shelf_prefix(shelf);
  put_time(key, created_at);
  key += run_id;
  return key;
}

std::string run_records_prefix(std::uint64_t run_number) { return with_number("r", run_number); }

std::string channel_prefix(std::uint64_t run_number, Channel channel, TaskNumber task) {
  return with_number(run_records_prefix(run_number) + static_cast<char>(channel),
                     indexed_task(channel, task));
}

std::string record_key(std::uint64_t run_number, Channel channel, TaskNumber task, std::uint64_t sequence) {
  return with_number(channel_prefix(run_number, channel, task), sequence);
}

std::string mailbox_prefix(std::uint64_t run_number) { return with_number("m", run_number); }

std::string message_key(std::uint64_t run_number, std::uint64_t message_number) {
  return with_number(mailbox_prefix(run_number), message_number);
}

// Every key starts with its tag, which is a letter, so some key is past it.
std::string key_past(std::string_view prefix) { return *end_of_names(prefix); }

std::string encode_run_number(std::uint64_t run_number) { return with_number("", run_number); }

std::optional<std::uint64_t> decode_run_number(std::string_view value) {
  ByteReader reader(value);
  const std::uint64_t number = reader.number();
  return if_read_whole(reader, number);
}

std::string encode_head_row(const HeadRow& head) {
  std::string value;
  value.reserve(64);
  for (const std::uint64_t number :
       {head.run_number, head.chain.sequence, head.chain.epoch, head.messages_posted, head.messages_taken}) {
    put_number(value, number);
  }
  value += as_chars(head.chain.hash);
  return value;
}

std::optional<HeadRow> decode_head_row(std::string_view value) {
  ByteReader reader(value);
  HeadRow head;
  head.run_number = reader.number();
  head.chain.sequence = reader.number();
  head.chain.epoch = reader.number();
  head.messages_posted = reader.number();
  head.messages_taken = reader.number(head.messages_posted);
  reader.fill(head.chain.hash);
  return if_read_whole(reader, head);
}

std::string encode_summary_row(const RunSummary& summary) {
  std::string value;
  put_text(value, summary.dag);
  put_time(value, summary.created_at);
  put_number(value, static_cast<std::uint64_t>(summary.state));
  put_number(value, summary.open_interrupts);
  put_number(value, summary.purged ? 1 : 0);
  value += summary.details;
  return value;
}

std::optional<RunSummary> decode_summary_row(std::string_view run_id, std::string_view value) {
  ByteReader reader(value);
  RunSummary summary;
  summary.id = run_id;
  summary.dag = reader.text();
  summary.created_at = reader.time();
  summary.state = static_cast<RunState>(reader.number(kRunStates - 1));
  summary.open_interrupts = reader.number32();
  summary.purged = reader.number(1) == 1;
  summary.details = reader.rest();
  return if_read_whole(reader, std::move(summary));
}

std::string encode_counts_row(const StateCounts& counts) {
  std::string value;
  for (const std::uint64_t count : counts) put_number(value, count);
  return value;
}

std::optional<StateCounts> decode_counts_row(std::string_view value) {
  ByteReader reader(value);
  StateCounts counts{};
  for (std::uint64_t& count : counts) count = reader.number();
  return if_read_whole(reader, counts);
}

std::string encode_record_row(const StoredRecord& record) {
  const Envelope& envelope = record.envelope;
  std::string value;
  value.reserve(128 + envelope.actor.size() + (record.content ? record.content->bytes.size() : 0));
  put_number(value, envelope.version);
  put_number(value, envelope.epoch);
  put_number(value, envelope.task);
  put_text(value, envelope.actor);
  put_time(value, envelope.time);
  value.append(as_chars(envelope.previous)).append(as_chars(envelope.content_digest));
  if (record.content) value.append(as_chars(record.content->salt)).append(record.content->bytes);
  return value;
}

std::optional<StoredRecord> decode_record_row(std::string_view key, std::string_view value) {
  StoredRecord record;
  Envelope& envelope = record.envelope;

  ByteReader key_reader(key);
  key_reader.bytes(1);  // The tag.
  key_reader.number();  // The run.
  envelope.channel = static_cast<Channel>(key_reader.fixed(1));
  key_reader.number();  // The task that it is indexed under.
  envelope.sequence = key_reader.number();
  if (!key_reader.ok()) return std::nullopt;

  ByteReader reader(value);
  envelope.version = reader.number32();
  if (envelope.version > kFormatVersion) return record;
  envelope.epoch = reader.number();
  envelope.task = reader.number32();
  envelope.actor = reader.text();
  envelope.time = reader.time();
  reader.fill(envelope.previous);
  reader.fill(envelope.content_digest);
  if (!reader.at_end()) {
    Content content;
    reader.fill(content.salt);
    content.bytes = reader.rest();
    record.content = std::move(content);
  }
  return if_read_whole(reader, std::move(record));
}

std::optional<RunSortKey> decode_shelf_row(std::string_view key_tail) {
  ByteReader reader(key_tail);
  RunSortKey sort_key;
  sort_key.first = reader.time();
  sort_key.second = reader.rest();
  return if_read_whole(reader, std::move(sort_key));
}

std::optional<Message> decode_message_row(std::string_view key_tail, std::string_view value) {
  ByteReader reader(key_tail);
  Message message{.number = reader.number(), .body = std::string(value)};
  return if_read_whole(reader, std::move(message));
}

}  // namespace perdure
