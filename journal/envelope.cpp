#include "journal/envelope.hpp"

#include <fmt/core.h>
#include <sys/random.h>

#include <algorithm>
#include <cerrno>

#include "journal/bytes.hpp"

namespace perdure {
namespace {

// One system call serves 256 records.
decltype(Content::salt) fresh_salt() {
  thread_local std::array<std::uint8_t, 4096> pool;
  thread_local std::size_t unused = 0;
  decltype(Content::salt) salt{};
  while (unused < salt.size()) {
    const ssize_t got = ::getrandom(pool.data(), pool.size(), 0);
    PERDURE_CHECK(got >= 0 || errno == EINTR);
    unused = static_cast<std::size_t>(std::max<ssize_t>(got, 0));
  }
  unused -= salt.size();
  std::ranges::copy(std::span(pool).subspan(unused, salt.size()), salt.begin());
  return salt;
}

Digest salted_digest(const Content& content) { return sha256({as_chars(content.salt), content.bytes}); }

std::optional<ChainFault> fault_in_record(const StoredRecord& record) {
  const Envelope& envelope = record.envelope;
  if (envelope.version > kFormatVersion) {
    return ChainFault{envelope.sequence,
                      fmt::format("has format {}, but this Perdure reads formats up to {}; upgrade Perdure",
                                  envelope.version, kFormatVersion)};
  }
  if (record.content && salted_digest(*record.content) != envelope.content_digest)
    return ChainFault{envelope.sequence, "does not match its digest"};
  return std::nullopt;
}

Result<void> refuse_chain_fault(std::string_view run_id, const std::optional<ChainFault>& fault) {
  if (!fault) return {};
  const bool has_advice = fault->what.find(';') != std::string::npos;
  return Error{errors::kStore,
               fmt::format(R"(record {} of run "{}" {}{})", fault->sequence, run_id, fault->what,
                           has_advice ? "" : "; restore the data folder from a backup")};
}

}  // namespace

ChainHead empty_chain(std::string_view run_id) { return {.hash = sha256({run_id})}; }

Digest hash_of(const Envelope& envelope) {
  std::string fields;
  fields.reserve(40);
  put_fixed(fields, envelope.version);
  put_fixed(fields, envelope.sequence);
  put_fixed(fields, envelope.epoch);
  put_fixed(fields, static_cast<std::uint64_t>(envelope.time.time_since_epoch().count()));
  put_fixed(fields, static_cast<std::uint8_t>(envelope.channel));
  put_fixed(fields, envelope.task);
  // The actor is the only part whose length varies, so the bytes can be split in one way only.
  return sha256({"perdure-envelope", fields, as_chars(envelope.previous), as_chars(envelope.content_digest),
                 envelope.actor});
}

StoredRecord seal(ChainHead& head, Timestamp time, std::string actor, Channel channel, TaskNumber task,
                  std::string content) {
  Content salted{.salt = fresh_salt(), .bytes = std::move(content)};
  Envelope envelope{.sequence = ++head.sequence,
                    .epoch = head.epoch,
                    .time = time,
                    .actor = std::move(actor),
                    .channel = channel,
                    .task = task,
                    .previous = head.hash,
                    .content_digest = salted_digest(salted)};
  head.hash = hash_of(envelope);
  return {.envelope = std::move(envelope), .content = std::move(salted)};
}

std::optional<ChainFault> ChainWalk::take(const StoredRecord& record) {
  const Envelope& envelope = record.envelope;
  const std::uint64_t sequence = reached_.sequence + 1;
  if (envelope.sequence != sequence) return ChainFault{sequence, "is missing or out of place"};
  if (envelope.version <= kFormatVersion && envelope.previous != reached_.hash) {
    if (sequence == 1) return ChainFault{1, "was changed, or belongs to another run"};
    return ChainFault{reached_.sequence, "does not match the hash that the next record holds"};
  }
  if (auto fault = fault_in_record(record)) return fault;
  if (sequence > head_.sequence) return ChainFault{sequence, "lies past the end of the run"};
  if (envelope.epoch < reached_.epoch || envelope.epoch > head_.epoch)
    return ChainFault{sequence, "was not written by the run's owner at the time"};
  reached_ = {.sequence = sequence, .epoch = envelope.epoch, .hash = hash_of(envelope)};
  return std::nullopt;
}

std::optional<ChainFault> ChainWalk::finish() const {
  if (reached_.sequence < head_.sequence) return ChainFault{reached_.sequence + 1, "is missing"};
  if (reached_.hash != head_.hash)
    return ChainFault{reached_.sequence, "does not match the hash at the head of the run"};
  return std::nullopt;
}

Result<void> verify_record(std::string_view run_id, const StoredRecord& record) {
  return refuse_chain_fault(run_id, fault_in_record(record));
}

Result<void> verify_chain(std::string_view run_id, std::span<const StoredRecord> records,
                          const ChainHead& head) {
  ChainWalk walk(run_id, head);
  for (const StoredRecord& record : records) PERDURE_TRY(refuse_chain_fault(run_id, walk.take(record)));
  return refuse_chain_fault(run_id, walk.finish());
}

}  // namespace perdure
