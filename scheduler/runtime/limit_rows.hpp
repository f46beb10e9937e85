#pragma once

// A budget, a rate or a model's `max_concurrency` must hold for all processes and through crashes, so each is
// one metadata row, and a request takes its share by a committed edit of that row before it leaves. These are
// the rules of those edits. They are pure, since a commit may apply them more than once.
//
//   A row of      Counts                                          What a dead process had out
//   a budget      what is spent, and what requests may yet cost   is spent, since it may be billed
//   concurrency   requests that are out                           is free
//   a rate        requests and tokens, by fiftieths of `per`      leaves with its time

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "engine/dag/definition.hpp"
#include "journal/membership.hpp"

namespace perdure {

inline constexpr std::string_view kBudgetPrefix = "budget/";

struct BudgetClaim {
  std::string name;
  std::string key;  // Its rendered `by`, which is not stored.
  std::string dag;  // Empty for a shared one.
  std::string run_id;
  BudgetPeriod per = BudgetPeriod::kDay;
  Money limit = 0;
  Money most = 0;  // That the request can cost.
  bool waits = false;
};

struct ConcurrencyClaim {
  std::uint64_t limit = 0;
};

struct RateClaim {
  ModelRate limit;
  std::uint64_t tokens = 0;  // An estimate.
};

struct LimitClaim {
  std::string row;
  std::variant<BudgetClaim, ConcurrencyClaim, RateClaim> what;
};

// Who makes an edit.
struct LimitParty {
  MemberId member = kNoMember;
  std::string process;         // No other process has had this name. It begins with the member's number.
  std::set<MemberId> members;  // Those with a lease. None in a data folder.
  Timestamp now;
};

struct LimitAnswers {
  // For the first claims, up to one that must wait: nothing if it is granted, and else that its budget is
  // spent.
  struct Spent {
    Money spent = 0;
    Timestamp until;
  };
  std::vector<std::optional<Spent>> verdicts;
  std::optional<Timestamp> room_at;  // For the one that waits, if time alone makes room.
  MemberId next = kNoMember;         // Another process whose turn it now is.
};

// The claims are all of this row. Processes that must wait take turns.
Json take_claims(const Json& row, std::span<const LimitClaim> claims, const LimitParty& party,
                 LimitAnswers& answers);

// What a request that had a claim came to.
struct LimitUse {
  bool was_sent = false;
  Usage usage;
  bool is_uncounted = false;  // Then it is taken to have used all that it claimed.
  Timestamp granted_at;
};
Json settle_claim(const Json& row, const LimitClaim& claim, const LimitUse& use, const LimitParty& party,
                  LimitAnswers& answers);

// In UTC. A week begins on Monday.
Timestamp end_of_period(BudgetPeriod per, Timestamp now);

struct BudgetRow {
  std::string name;
  std::string dag;
  std::string run_id;  // The latest that asked.
  std::string per;
  Money limit = 0;
  Money spent = 0;
  Money reserved = 0;
  Timestamp until;
};
BudgetRow read_budget_row(const Json& row);

}  // namespace perdure
