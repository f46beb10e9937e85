#include "journal/export.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "engine/base/base64.hpp"
#include "engine/base/json.hpp"
#include "engine/base/text.hpp"
#include "journal/files.hpp"

namespace perdure {
namespace {

constexpr auto kChannelNames = names("state", "steps", "log");
// A quote inside a string is escaped, so the first of these on a line is the real one.
constexpr std::string_view kContentKey = R"(,"content":)";
constexpr std::size_t kEnvelopeTextBytes = std::size_t{16} * 1024;

// That of the latest record, so that a run's export stays the same from one release to the next.
std::uint32_t format_of(const Trail& trail) {
  std::uint32_t format = 1;
  for (const StoredRecord& record : trail.records) format = std::max(format, record.envelope.version);
  return std::min(format, kFormatVersion);
}

std::string header_line(std::uint64_t format, std::string_view run_id, const ChainHead& head) {
  return to_json(JsonObject{{"perdure_export", format},
                            {"run_id", run_id},
                            {"records", head.sequence},
                            {"head", to_hex(head.hash)}});
}

std::string exact_time(Timestamp time) {
  const auto whole = std::chrono::floor<std::chrono::milliseconds>(time);
  std::string text = format_timestamp(whole);
  return text.insert(text.size() - 1, fmt::format("{:03}", (time - whole).count()));
}

// All of a record's line that comes before its content.
std::string envelope_text(const StoredRecord& record) {
  const Envelope& envelope = record.envelope;
  const auto channel = static_cast<std::size_t>(envelope.channel);
  std::string text =
      to_json(JsonObject{{"sequence", envelope.sequence},
                         {"time", exact_time(envelope.time)},
                         {"actor", envelope.actor},
                         {"task", envelope.task},
                         {"channel", channel < kChannelNames.size() ? Json(kChannelNames[channel]) : Json()},
                         {"version", envelope.version},
                         {"epoch", envelope.epoch},
                         {"previous", to_hex(envelope.previous)},
                         {"hash", to_hex(hash_of(envelope))},
                         {"digest", to_hex(envelope.content_digest)},
                         {"salt", record.content ? Json(to_hex(record.content->salt)) : Json()}});
  text.pop_back();
  return text.append(kContentKey);
}

bool fill_from_hex(std::span<std::uint8_t> bytes, std::string_view hex) {
  if (hex.size() != 2 * bytes.size()) return false;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const std::string_view pair = hex.substr(2 * i, 2);
    if (std::from_chars(pair.begin(), pair.end(), bytes[i], 16).ptr != pair.end()) return false;
  }
  return true;
}

template <class Number>
Number exported_number(const Json& object, std::string_view key) {
  boost::json::error_code zero_instead;
  const Json* value = json_member(object, key);
  return value != nullptr ? value->to_number<Number>(zero_instead) : 0;
}

// Reads leniently, and then demands that the record would be written as this very line.
std::optional<StoredRecord> record_on_line(std::string line) {
  const std::size_t key = std::string_view(line).substr(0, kEnvelopeTextBytes).find(kContentKey);
  if (key == std::string::npos || !line.ends_with('}')) return std::nullopt;
  const auto fields = parse_json(line.substr(0, key) + "}");
  const auto time = parse_timestamp(fields ? json_text(*fields, "time") : "");
  if (!time) return std::nullopt;
  StoredRecord record{
      {.version = exported_number<std::uint32_t>(*fields, "version"),
       .sequence = exported_number<std::uint64_t>(*fields, "sequence"),
       .epoch = exported_number<std::uint64_t>(*fields, "epoch"),
       .time = *time,
       .actor = std::string(json_text(*fields, "actor")),
       .channel = static_cast<Channel>(std::ranges::find(kChannelNames, json_text(*fields, "channel")) -
                                       kChannelNames.begin()),
       .task = exported_number<TaskNumber>(*fields, "task")}};
  fill_from_hex(record.envelope.previous, json_text(*fields, "previous"));
  fill_from_hex(record.envelope.content_digest, json_text(*fields, "digest"));
  if (Content content; fill_from_hex(content.salt, json_text(*fields, "salt")))
    record.content = std::move(content);
  const std::string start = envelope_text(record);
  if (!line.starts_with(start)) return std::nullopt;
  line.pop_back();
  line.erase(0, start.size());
  if (!record.content) return line == "null" ? std::optional(std::move(record)) : std::nullopt;
  record.content->bytes = std::move(line);
  return record;
}

constexpr std::string_view kFileLineStart = R"({"file":")";

std::string file_line(std::string_view bytes) {
  return fmt::format(R"({}{}","base64":"{}"}})", kFileLineStart, to_hex(sha256({bytes})),
                     encode_base64(bytes));
}

// Its hash, or "" unless the bytes would be written as this very line.
std::string file_on_line(std::string_view line) {
  const auto fields = parse_json(line);
  const auto bytes = fields ? decode_base64(json_text(*fields, "base64")) : std::nullopt;
  return bytes && file_line(*bytes) == line ? std::string(json_text(*fields, "file")) : "";
}

// The next line that is not blank, less its ending. It stops reading once the line is past the limit.
std::optional<std::string> next_export_line(std::FILE* file, std::size_t limit) {
  std::string line;
  for (int byte = 0; byte != EOF;) {
    while (line.size() <= limit && (byte = ::getc_unlocked(file)) != EOF && byte != '\n')
      line += static_cast<char>(byte);
    if (line.size() <= limit && line.ends_with('\r')) line.pop_back();
    if (!line.empty()) return line;
  }
  return std::nullopt;
}

Result<ExportCheck> read_export_header(std::FILE* file) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string line = next_export_line(file, kEnvelopeTextBytes).value_or("");
  if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
  const auto parsed = parse_json(line);
  const Json header = parsed ? *parsed : Json();
  const auto version = exported_number<std::uint64_t>(header, "perdure_export");
  if (version > kFormatVersion) {
    return Error{errors::kUsage,
                 fmt::format("it has format {}, but this Perdure reads formats up to {}; upgrade Perdure",
                             version, kFormatVersion)};
  }
  ExportCheck check{std::string(json_text(header, "run_id")),
                    {.sequence = exported_number<std::uint64_t>(header, "records"), .epoch = UINT64_MAX}};
  fill_from_hex(check.head.hash, json_text(header, "head"));
  if (version > 0 && check.head.sequence > 0 && line == header_line(version, check.run_id, check.head))
    return check;
  return Error{errors::kUsage,
               "its first line is not that of an export; give the file as `perdure export RUN` "
               "wrote it, in UTF-8 and without --json"};
}

std::optional<ChainFault> first_fault_in_lines(std::FILE* file, TrailAudit& audit,
                                               const RecordVisitor& visit) {
  std::map<std::string, std::uint64_t> missing_files;  // With the records that name them.
  for (std::uint64_t sequence = 1;; ++sequence) {
    std::optional<std::string> line = next_export_line(file, kExportLineBytes);
    for (; line && line->starts_with(kFileLineStart); line = next_export_line(file, kExportLineBytes)) {
      if (missing_files.erase(file_on_line(*line)) == 0)
        return ChainFault{0, "a file's line does not match its hash, or no record names that file"};
    }
    if (!line) {
      if (auto fault = audit.finish(); fault || missing_files.empty()) return fault;
      const auto& [hash, named_by] = *missing_files.begin();
      return ChainFault{named_by, fmt::format("names the file {}, which the export lacks", hash)};
    }
    if (line->size() > kExportLineBytes) {
      return ChainFault{sequence, fmt::format("is longer than {} MiB, the most that a line may have",
                                              kExportLineBytes / Limits::kMiB)};
    }
    const std::optional<StoredRecord> record = record_on_line(*std::move(line));
    if (!record)
      return ChainFault{sequence, "does not match its hash: its line was changed, reformatted or cut off"};
    if (auto fault = audit.take(*record)) return fault;
    if (std::string hash = file_stored_by(*record); !hash.empty())
      missing_files.emplace(std::move(hash), sequence);
    if (visit) visit(*record);
  }
}

}  // namespace

std::string export_text(const Trail& trail) {
  std::string text = header_line(format_of(trail), trail.run.summary.id, trail.run.head) + '\n';
  for (const StoredRecord& record : trail.records) {
    text.append(envelope_text(record))
        .append(record.content ? std::string_view(record.content->bytes) : "null")
        .append("}\n");
  }
  return text;
}

std::string export_files(const Store& store, const Trail& trail) {
  std::string text;
  for (const StoredRecord& record : trail.records) {
    const std::string hash = file_stored_by(record);
    if (hash.empty()) continue;
    if (const auto bytes = read_stored_file(store, hash); bytes && *bytes) text += file_line(**bytes) + '\n';
  }
  return text;
}

Result<ExportCheck> check_export(std::FILE* file, std::optional<Digest> trusted, const RecordVisitor& visit) {
  Result<ExportCheck> check = read_export_header(file);
  if (check) {
    TrailAudit audit(check->run_id, check->head, trusted);
    check->found = audit.finding(first_fault_in_lines(file, audit, visit));
  }
  if (std::ferror(file) == 0) return check;
  return Error{errors::kUsage, "it cannot be read: " + std::generic_category().message(errno)};
}

std::optional<Digest> parse_digest(std::string_view hex) {
  Digest digest{};
  return fill_from_hex(digest, hex) ? std::optional(digest) : std::nullopt;
}

}  // namespace perdure
