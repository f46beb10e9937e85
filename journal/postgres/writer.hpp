#pragma once

#include "journal/postgres/commit_plan.hpp"
#include "journal/postgres/member.hpp"

namespace perdure {

// Commits with one statement, planned from what the member last wrote. Only if that turns out to be stale, or
// would refuse a write, are the rows read first. One thread at a time may use it.
class PgWriter {
 public:
  PgWriter(PgLink& link, PgMember& member) : link_(link), member_(member) {}

  // As Store::commit.
  Result<std::vector<WriteOutcome>> commit(std::span<const Write> writes);

 private:
  enum class Try : std::uint8_t { kMade, kStale };

  Result<PgBeliefs> beliefs_for(std::span<const Write> writes, bool may_guess) const;
  Result<Try> send(const PgStatement& statement);
  Result<std::vector<WriteOutcome>> plan_and_send(std::span<const Write> writes);

  PgLink& link_;
  PgMember& member_;
  std::uint64_t made_ = 0;
  std::unordered_map<std::string, PgBeliefs::Run> known_;
  std::optional<Error> failure_;
};

}  // namespace perdure
