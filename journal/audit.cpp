#include "journal/audit.hpp"

#include <fmt/core.h>

#include "journal/files.hpp"
#include "journal/record_codec.hpp"

namespace perdure {

std::optional<ChainFault> TrailAudit::take(const StoredRecord& record) {
  if (auto fault = walk_.take(record)) return fault;
  const std::uint64_t sequence = record.envelope.sequence;
  if (purged_) return ChainFault{sequence, "comes after the run was purged"};
  if (unmatched_ == walk_.reached().hash) {
    unmatched_.reset();
    vouched_ = sequence;
  }
  std::uint64_t& first = record.content ? first_with_content_ : first_without_content_;
  if (first == 0) first = sequence;
  note_ending(record);
  return std::nullopt;
}

void TrailAudit::note_ending(const StoredRecord& record) {
  constexpr std::size_t kEndingBytes = 200;  // Nothing larger is worth decoding.
  if (record.envelope.task != kWholeRun || !record.content || record.content->bytes.size() > kEndingBytes)
    return;
  const auto decoded =
      decode_record(record, [](const DagSource&) -> Result<std::shared_ptr<const Dag>> { return Error(); });
  const auto* state = decoded ? std::get_if<StateRecord>(&decoded->body) : nullptr;
  if (const auto* ended = std::get_if<RunEnded>(state)) ending_ = ended->state;
  if (const auto* purge = std::get_if<RunPurged>(state)) {
    ending_ = purge->state;
    purged_ = true;
  }
}

std::optional<ChainFault> TrailAudit::finish() const {
  if (auto fault = walk_.finish()) return fault;
  if (!purged_ && first_without_content_ != 0)
    return ChainFault{first_without_content_, "has lost its content, though the run was not purged"};
  if (purged_ && first_with_content_ != walk_.reached().sequence)
    return ChainFault{first_with_content_, "still has its content, though the run was purged"};
  if (!unmatched_) return std::nullopt;
  return ChainFault{0,
                    fmt::format("no record has the hash {}, so the trail was cut short or rewritten, or that "
                                "hash is another run's",
                                to_hex(*unmatched_))};
}

AuditFinding audit_trail(const Trail& trail, std::optional<Digest> trusted) {
  const RunSummary& summary = trail.run.summary;
  TrailAudit audit(summary.id, trail.run.head, trusted);
  for (const StoredRecord& record : trail.records) {
    if (auto fault = audit.take(record)) return audit.finding(std::move(fault));
  }
  AuditFinding found = audit.finding(audit.finish());
  const bool is_listed_so =
      summary.purged == found.purged && (!has_ended(summary.state) || summary.state == audit.ending());
  if (found.fault || is_listed_so) return found;
  return audit.finding(
      ChainFault{0, fmt::format("it is listed as {}{}, which its records do not say", name_of(summary.state),
                                summary.purged ? " and purged" : "")});
}

std::string file_stored_by(const StoredRecord& record) {
  if (!record.content || !record.content->bytes.starts_with(R"({"type":"file_stored")")) return "";
  const auto content = parse_json(record.content->bytes);
  return content ? std::string(json_text(*content, "sha256")) : "";
}

std::optional<ChainFault> audit_files(const Store& store, const Trail& trail) {
  for (const StoredRecord& record : trail.records) {
    const std::string file = file_stored_by(record);
    if (file.empty()) continue;
    const auto bytes = read_stored_file(store, file);
    if (bytes && *bytes) continue;
    if (const auto now = store.find(trail.run.summary.id); now && *now && (*now)->summary.purged) break;
    return ChainFault{record.envelope.sequence,
                      bytes ? fmt::format("names the file {}, which the store lacks", file)
                            : "names a file that cannot be read: " + bytes.error().message};
  }
  return std::nullopt;
}

std::string describe(const ChainFault& fault) {
  return fault.sequence == 0 ? fault.what : fmt::format("record {} {}", fault.sequence, fault.what);
}

}  // namespace perdure
