#include "scheduler/runtime/limit_rows.hpp"

#include <algorithm>
#include <charconv>

namespace perdure {
namespace {

// A process that waits asks every second.
constexpr std::chrono::seconds kPlaceInLineLasts(3);
constexpr std::int64_t kSlicesOfRate = 50;

std::uint64_t count_from(const Json* value) {
  boost::json::error_code zero_instead;
  return value != nullptr ? value->to_number<std::uint64_t>(zero_instead) : 0;
}

std::uint64_t count_at(const Json& value, std::string_view key) {
  return count_from(json_member(value, key));
}
std::uint64_t micros_of(Timestamp time) {
  return static_cast<std::uint64_t>(time.time_since_epoch().count());
}
Timestamp time_at(const Json& value, std::string_view key) {
  return Timestamp(Duration(count_at(value, key)));
}
std::uint64_t sum_up_to_most(std::uint64_t one, std::uint64_t other) {
  return one + std::min(other, UINT64_MAX - one);
}

MemberId member_of(std::string_view process) {
  MemberId member = kNoMember;
  std::from_chars(process.data(), process.data() + process.size(), member);
  return member;
}

class LimitRow {
 public:
  LimitRow(const Json& stored, const LimitParty& party)
      : party_(party),
        facts_(stored.is_object() ? stored.get_object() : JsonObject()),
        spent_(count_at(stored, "spent")) {
    if (const Json* held = json_member(stored, "held"); held != nullptr && held->is_object()) {
      for (const auto& share : held->get_object()) held_.emplace(share.key(), count_from(&share.value()));
    }
    for (const Json& place : list_at(stored, "line")) {
      const std::string process(json_text(place, "process"));
      if (is_alive(process) && time_at(place, "until") > party.now)
        line_.push_back({process, time_at(place, "until")});
    }
    for (const Json& slice : list_at(stored, "window")) {
      if (time_at(slice, "until") > party.now)
        window_[time_at(slice, "until")] = {count_at(slice, "requests"), count_at(slice, "tokens")};
    }
  }

  bool is_its_turn() const { return line_.empty() || line_.front().process == party_.process; }

  // Each returns false if the claim must wait.
  bool take(const BudgetClaim& claim, LimitAnswers& answers) {
    catch_up(claim);
    facts_["name"] = claim.name;
    facts_["dag"] = claim.dag;
    facts_["run"] = claim.run_id;
    facts_["per"] = name_of(claim.per);
    facts_["limit"] = claim.limit;
    const Money left = claim.limit - std::min(claim.limit, spent_);
    if (claim.most > left) {
      answers.verdicts.emplace_back(LimitAnswers::Spent{spent_, time_at(facts_, "until")});
      return true;
    }
    return held() <= left - claim.most && grant(claim.most, answers);
  }

  bool take(const ConcurrencyClaim& claim, LimitAnswers& answers) {
    drop_dead();
    return held() < claim.limit && grant(1, answers);
  }

  bool take(const RateClaim& claim, LimitAnswers& answers) {
    Slice all{1, claim.tokens};
    for (const auto& [until, slice] : window_)
      all = {all.requests + slice.requests, sum_up_to_most(all.tokens, slice.tokens)};
    // One that is larger than the limit goes when it is alone.
    const auto fits = [&] {
      return all.requests == 1 || (all.requests <= claim.limit.requests.value_or(UINT64_MAX) &&
                                   all.tokens <= claim.limit.tokens.value_or(UINT64_MAX));
    };
    for (auto oldest = window_.begin(); !fits(); ++oldest) {
      all = {all.requests - oldest->second.requests, all.tokens - oldest->second.tokens};
      answers.room_at = oldest->first;
    }
    if (answers.room_at || !grant(0, answers)) return false;
    Slice& own = window_[end_in_window(claim, party_.now)];
    own = {own.requests + 1, own.tokens + claim.tokens};
    return true;
  }

  void settle(const BudgetClaim& claim, const LimitUse& use) {
    catch_up(claim);
    // The others may have taken this process for dead, and counted its share as spent.
    spent_ -= std::min(spent_, claim.most - release(claim.most));
    spent_ = sum_up_to_most(spent_, use.is_uncounted ? std::max(claim.most, use.usage.cost) : use.usage.cost);
  }

  void settle(const ConcurrencyClaim& /*claim*/, const LimitUse& /*use*/) { release(1); }

  void settle(const RateClaim& claim, const LimitUse& use) {
    const auto own = window_.find(end_in_window(claim, use.granted_at));
    if (own == window_.end() || use.is_uncounted) return;
    if (!use.was_sent && own->second.requests > 0 && --own->second.requests == 0) {
      window_.erase(own);
      return;
    }
    std::uint64_t& tokens = own->second.tokens;
    tokens =
        tokens - std::min(tokens, claim.tokens) + std::min<std::uint64_t>(use.usage.tokens(), UINT32_MAX);
  }

  // One that has had a turn goes to the back.
  void stand_in_line(bool had_turn, bool waits) {
    auto own = std::ranges::find(line_, party_.process, &Place::process);
    if (own != line_.end() && (had_turn || !waits)) {
      line_.erase(own);
      own = line_.end();
    }
    if (!waits || party_.members.empty()) return;
    if (own == line_.end()) own = line_.insert(own, {party_.process});
    own->until = party_.now + kPlaceInLineLasts;
  }

  MemberId next_in_line() const { return is_its_turn() ? kNoMember : member_of(line_.front().process); }

  Json stored() const {
    JsonObject row = facts_;
    for (const char* key : {"spent", "held", "line", "window"}) row.erase(key);
    if (spent_ > 0) row["spent"] = spent_;
    if (!held_.empty()) row["held"] = JsonObject(held_.begin(), held_.end());
    JsonArray line;
    for (const auto& [process, until] : line_)
      line.emplace_back(JsonObject{{"process", process}, {"until", micros_of(until)}});
    if (!line.empty()) row["line"] = std::move(line);
    JsonArray window;
    for (const auto& [until, slice] : window_)
      window.emplace_back(
          JsonObject{{"until", micros_of(until)}, {"requests", slice.requests}, {"tokens", slice.tokens}});
    if (!window.empty()) row["window"] = std::move(window);
    return row.empty() ? Json() : Json(std::move(row));
  }

  std::uint64_t held() const {
    std::uint64_t sum = 0;
    for (const auto& share : held_) sum = sum_up_to_most(sum, share.second);
    return sum;
  }

 private:
  struct Place {
    std::string process;
    Timestamp until;
  };
  struct Slice {
    std::uint64_t requests = 0;
    std::uint64_t tokens = 0;
  };

  static JsonArray list_at(const Json& value, std::string_view key) {
    const Json* list = json_member(value, key);
    return list != nullptr && list->is_array() ? list->get_array() : JsonArray();
  }

  // One or two slices more than `per`, since a request arrives a little after it was granted.
  static Timestamp end_in_window(const RateClaim& claim, Timestamp granted_at) {
    const Duration slice = claim.limit.per / kSlicesOfRate;
    return granted_at - (granted_at.time_since_epoch() % slice) + claim.limit.per + (2 * slice);
  }

  bool is_alive(const std::string& process) const {
    return process == party_.process ||
           (member_of(process) != party_.member && party_.members.contains(member_of(process)));
  }

  // Returns what they held.
  std::uint64_t drop_dead() {
    const std::uint64_t before = held();
    std::erase_if(held_, [&](const auto& share) { return !is_alive(share.first); });
    return before - held();
  }

  // A request that is still out when a period ends counts toward the next one.
  void catch_up(const BudgetClaim& claim) {
    if (party_.now >= time_at(facts_, "until")) {
      spent_ = 0;
      facts_["until"] = micros_of(end_of_period(claim.per, party_.now));
    }
    spent_ = sum_up_to_most(spent_, drop_dead());
  }

  bool grant(std::uint64_t share, LimitAnswers& answers) {
    if (!is_its_turn()) return false;
    if (share > 0) held_[party_.process] += share;
    answers.verdicts.emplace_back();
    return true;
  }

  // Returns how much of it this process held.
  std::uint64_t release(std::uint64_t share) {
    std::uint64_t& own = held_[party_.process];
    share = std::min(share, own);
    if ((own -= share) == 0) held_.erase(party_.process);
    return share;
  }

  const LimitParty& party_;
  JsonObject facts_;
  Money spent_;
  ByName<std::uint64_t> held_;  // By process.
  std::vector<Place> line_;
  std::map<Timestamp, Slice> window_;  // By when they stop counting.
};

}  // namespace

Json take_claims(const Json& row, std::span<const LimitClaim> claims, const LimitParty& party,
                 LimitAnswers& answers) {
  answers = {};
  LimitRow edited(row, party);
  const bool has_all = std::ranges::all_of(claims, [&](const LimitClaim& claim) {
    return std::visit([&](const auto& what) { return edited.take(what, answers); }, claim.what);
  });
  edited.stand_in_line(!answers.verdicts.empty(), !has_all);
  if (!answers.verdicts.empty()) answers.next = edited.next_in_line();
  return edited.stored();
}

Json settle_claim(const Json& row, const LimitClaim& claim, const LimitUse& use, const LimitParty& party,
                  LimitAnswers& answers) {
  LimitRow edited(row, party);
  std::visit([&](const auto& what) { edited.settle(what, use); }, claim.what);
  answers = {.next = edited.next_in_line()};
  return edited.stored();
}

Timestamp end_of_period(BudgetPeriod per, Timestamp now) {
  using std::chrono::days;
  const auto today = std::chrono::floor<days>(now);
  switch (per) {
    case BudgetPeriod::kHour: return std::chrono::floor<std::chrono::hours>(now) + std::chrono::hours(1);
    case BudgetPeriod::kDay: return today + days(1);
    case BudgetPeriod::kWeek: return today - (std::chrono::weekday(today) - std::chrono::Monday) + days(7);
    case BudgetPeriod::kMonth: break;
  }
  const std::chrono::year_month_day date(today);
  return std::chrono::sys_days((date.year() / date.month() + std::chrono::months(1)) / 1);
}

BudgetRow read_budget_row(const Json& row) {
  return {std::string(json_text(row, "name")),
          std::string(json_text(row, "dag")),
          std::string(json_text(row, "run")),
          std::string(json_text(row, "per")),
          count_at(row, "limit"),
          count_at(row, "spent"),
          LimitRow(row, {}).held(),
          time_at(row, "until")};
}

}  // namespace perdure
