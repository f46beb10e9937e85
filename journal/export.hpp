#pragma once

// A run's trail as JSON Lines, which docs/audit.md describes. Every byte of a record's line is covered by
// its hash.

#include <cstdio>
#include <functional>

#include "engine/base/limits.hpp"
#include "journal/audit.hpp"

namespace perdure {

// A record holds a few payloads, and JSON may spell a byte with six.
inline constexpr std::size_t kExportLineBytes = 8 * Limits::kPayloadBytes;

std::string export_text(const Trail& trail);
// The lines that follow those: one for each of the run's files that the store can give.
std::string export_files(const Store& store, const Trail& trail);

struct ExportCheck {
  std::string run_id;
  ChainHead head;
  AuditFinding found;
};

// Holds one line at a time. A file that is no export at all, or cannot be read, is an error. `visit` sees
// each record that has passed.
using RecordVisitor = std::function<void(const StoredRecord&)>;
Result<ExportCheck> check_export(std::FILE* file, std::optional<Digest> trusted,
                                 const RecordVisitor& visit = {});

// From 64 hexadecimal digits.
std::optional<Digest> parse_digest(std::string_view hex);

}  // namespace perdure
