#pragma once

#include "engine/base/json.hpp"
#include "journal/audit.hpp"

namespace perdure {

// What `verify` prints, for the store and for a file alike.
struct AuditVerdict {
  void add(std::string_view run_id, const ChainHead& head, const AuditFinding& found);
  // `head` is shown if one run was asked for, and is sound.
  JsonObject view(bool of_one_run) const;

  std::uint64_t runs = 0;
  std::uint64_t records = 0;
  std::uint64_t purged = 0;
  std::uint64_t vouched = 0;
  Digest last_head{};
  JsonArray problems;
};

// From the `head` that a user gave, if any.
Result<std::optional<Digest>> trusted_head(const std::optional<std::string>& given);

}  // namespace perdure
