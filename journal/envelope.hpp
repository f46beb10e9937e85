#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "engine/base/digest.hpp"
#include "engine/base/result.hpp"
#include "engine/base/time.hpp"
#include "engine/records/stream.hpp"

namespace perdure {

// The stored format that this build writes. It refuses any later one.
inline constexpr std::uint32_t kFormatVersion = 2;

// What stays of a record when its content is purged. Envelopes form a SHA-256 chain per run.
struct Envelope {
  std::uint32_t version = kFormatVersion;
  std::uint64_t sequence = 0;  // From 1, without gaps.
  std::uint64_t epoch = 0;
  Timestamp time;
  std::string actor;  // Who asked for the change; empty for the engine itself.
  Channel channel = Channel::kState;
  TaskNumber task = kWholeRun;
  Digest previous{};        // The hash of the envelope before; for the first, of the run's id.
  Digest content_digest{};  // Of the salt and the content's bytes.
  bool operator==(const Envelope&) const = default;
};

struct Content {
  std::array<std::uint8_t, 16> salt{};  // Keeps purged content from being guessed from its digest.
  std::string bytes;
  bool operator==(const Content&) const = default;
};

struct StoredRecord {
  Envelope envelope;
  std::optional<Content> content;  // Absent once purged.
  bool operator==(const StoredRecord&) const = default;
};

// The end of a run's chain.
struct ChainHead {
  std::uint64_t sequence = 0;
  std::uint64_t epoch = 0;
  Digest hash{};
  bool operator==(const ChainHead&) const = default;
};

// The head of a run that has no records.
ChainHead empty_chain(std::string_view run_id);

Digest hash_of(const Envelope& envelope);

// Makes the next record, under the head's epoch and with a random salt, and moves the head past it.
StoredRecord seal(ChainHead& head, Timestamp time, std::string actor, Channel channel, TaskNumber task,
                  std::string content);

struct ChainFault {
  std::uint64_t sequence = 0;
  std::string what;  // Goes on from "record N".
};

// Checks a run's records, one at a time and in sequence, against each other and the head. The first fault
// ends the walk.
class ChainWalk {
 public:
  ChainWalk(std::string_view run_id, const ChainHead& head) : reached_(empty_chain(run_id)), head_(head) {}

  std::optional<ChainFault> take(const StoredRecord& record);
  std::optional<ChainFault> finish() const;
  const ChainHead& reached() const { return reached_; }

 private:
  ChainHead reached_;
  ChainHead head_;
};

// Checks one record's version, and its content against its digest.
Result<void> verify_record(std::string_view run_id, const StoredRecord& record);
// A whole walk. The error names the first bad record.
Result<void> verify_chain(std::string_view run_id, std::span<const StoredRecord> records,
                          const ChainHead& head);

}  // namespace perdure
