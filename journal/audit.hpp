#pragma once

// What `verify` checks, of a stored run and of an exported one alike.

#include <optional>

#include "engine/records/states.hpp"
#include "journal/store.hpp"

namespace perdure {

struct AuditFinding {
  std::optional<ChainFault> fault;
  bool purged = false;
  std::uint64_t vouched = 0;  // How many records lead up to the trusted head, if one was given and found.
};

// The chain, and that content is gone exactly where a purge took it. The first fault ends the audit.
class TrailAudit {
 public:
  // `trusted` is a hash that was once the run's head. If no record has it, the fault's sequence is 0.
  TrailAudit(std::string_view run_id, const ChainHead& head, std::optional<Digest> trusted)
      : walk_(run_id, head), unmatched_(trusted) {}

  std::optional<ChainFault> take(const StoredRecord& record);
  std::optional<ChainFault> finish() const;

  AuditFinding finding(std::optional<ChainFault> fault) const {
    return {std::move(fault), purged_, vouched_};
  }
  // As the last record that ended the run has it.
  std::optional<RunState> ending() const { return ending_; }

 private:
  void note_ending(const StoredRecord& record);

  ChainWalk walk_;
  std::optional<Digest> unmatched_;
  std::uint64_t vouched_ = 0;
  std::uint64_t first_with_content_ = 0;
  std::uint64_t first_without_content_ = 0;
  bool purged_ = false;
  std::optional<RunState> ending_;
};

// A whole audit, and that lists say of the run's end what its records say.
AuditFinding audit_trail(const Trail& trail, std::optional<Digest> trusted);

// The hash of the file that the record gives its run, or "".
std::string file_stored_by(const StoredRecord& record);
// The first of the trail's files that the store lacks, or has with other bytes.
std::optional<ChainFault> audit_files(const Store& store, const Trail& trail);

// "record 7 does not match its digest".
std::string describe(const ChainFault& fault);

}  // namespace perdure
