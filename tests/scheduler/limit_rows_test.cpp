#include "scheduler/runtime/limit_rows.hpp"

#include <gtest/gtest.h>

#include <random>

namespace perdure {
namespace {

using namespace std::chrono_literals;

LimitParty party_at(std::string_view time, MemberId member = 1) {
  return {member, std::to_string(member) + "-p", {1, 2}, *parse_timestamp(time)};
}

LimitAnswers take_one(Json& row, const LimitClaim& claim, const LimitParty& party) {
  LimitAnswers answers;
  row = take_claims(row, {&claim, 1}, party, answers);
  return answers;
}

bool is_granted(const LimitAnswers& answers) { return answers.verdicts.size() == 1 && !answers.verdicts[0]; }

TEST(LimitRows, PeriodsFollowTheCalendarInUtc) {
  const Timestamp sunday = *parse_timestamp("2028-12-31T23:59:59Z");
  for (const BudgetPeriod per :
       {BudgetPeriod::kHour, BudgetPeriod::kDay, BudgetPeriod::kWeek, BudgetPeriod::kMonth})
    EXPECT_EQ(end_of_period(per, sunday), sunday + 1s);
  EXPECT_EQ(end_of_period(BudgetPeriod::kWeek, sunday + 1s), *parse_timestamp("2029-01-08"));
  EXPECT_EQ(end_of_period(BudgetPeriod::kMonth, *parse_timestamp("2028-02-29")),
            *parse_timestamp("2028-03-01"));
}

TEST(LimitRows, ARequestThatIsOutAtMidnightCountsTowardTheNextDayEvenIfItsProcessDies) {
  const LimitClaim claim{"row", BudgetClaim{.limit = 10, .most = 6}};
  Json row;
  ASSERT_TRUE(is_granted(take_one(row, claim, party_at("2027-03-01T23:59:59Z"))));
  LimitParty other = party_at("2027-03-02T00:00:01Z", 2);
  Json waiting = row;
  EXPECT_TRUE(take_one(waiting, claim, other).verdicts.empty());

  other.members.erase(1);

  EXPECT_EQ(take_one(row, claim, other).verdicts.at(0)->spent, 6U);
  EXPECT_TRUE(is_granted(take_one(row, claim, party_at("2027-03-03", 2))));
}

TEST(LimitRows, AProcessThatWaitsIsNotPassedByOneThatKeepsAsking) {
  const LimitClaim claim{"row", ConcurrencyClaim{1}};
  const LimitParty busy = party_at("2027-03-01");
  const LimitParty waiting = party_at("2027-03-01", 2);
  Json row;
  ASSERT_TRUE(is_granted(take_one(row, claim, busy)));
  ASSERT_FALSE(is_granted(take_one(row, claim, waiting)));
  LimitAnswers answers;

  row = settle_claim(row, claim, {}, busy, answers);

  EXPECT_EQ(answers.next, waiting.member);
  EXPECT_FALSE(is_granted(take_one(row, claim, busy)));
  EXPECT_TRUE(is_granted(take_one(row, claim, waiting)));
}

TEST(LimitRows, NoSpanHasMoreThanTheRateAndThereIsRoomWhenItWasPromised) {
  std::mt19937 random(20);
  LimitParty party = party_at("2027-03-01");
  std::vector<std::pair<Timestamp, std::uint64_t>> granted;
  Json row;
  for (int i = 0; i < 2000; ++i) {
    const std::uint64_t tokens = 1 + (random() % 400);
    const LimitClaim claim{"row", RateClaim{{5, 1000, 1min}, tokens}};
    party.now += std::chrono::milliseconds(random() % 20'000);
    if (const LimitAnswers first = take_one(row, claim, party); !is_granted(first)) {
      party.now = first.room_at.value();
      ASSERT_TRUE(is_granted(take_one(row, claim, party)));
    }
    granted.emplace_back(party.now, tokens);
    std::erase_if(granted, [&](const auto& each) { return each.first < party.now - 1min; });
    std::uint64_t sum = 0;
    for (const auto& each : granted) sum += each.second;
    ASSERT_LE(granted.size(), 5U);
    ASSERT_LE(sum, 1000U);
  }
}

}  // namespace
}  // namespace perdure
