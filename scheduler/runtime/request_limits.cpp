#include "scheduler/runtime/request_limits.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "scheduler/runtime/limit_claims.hpp"
#include "scheduler/runtime/metadata.hpp"
#include "scheduler/runtime/new_run.hpp"

namespace perdure {
namespace {

constexpr const char* kLimitTopic = "limit";
constexpr std::size_t kClaimsPerCommit = 128;

Failure stopped_in_line() {
  return {FailureClass::kTransient, errors::kWorkerLost, "the request was stopped before it was sent"};
}

void note_wait(RequestLimits::Ticket& ticket) {
  if (ticket.is_withdrawn || std::exchange(ticket.has_waited, true)) return;
  ticket.log(describe_wait(ticket.claims[ticket.granted_at.size()]));
}

}  // namespace

RequestLimits::RequestLimits(EventLoop& loop, Commits& commits, Coordinator& coordinator)
    : loop_(loop),
      commits_(commits),
      coordinator_(coordinator),
      process_(fmt::format("{}-{}", coordinator.self(), random_hex(8))) {
  coordinator.on({kLimitTopic}, [this](const std::string& row) { ask_soon(row); });
}

LimitParty RequestLimits::party() const {
  LimitParty party{coordinator_.self(), process_, {}, loop_.now()};
  for (const Member& member : coordinator_.members()) party.members.insert(member.id);
  return party;
}

void RequestLimits::enter(const TicketPtr& ticket, ModelCall::Go go) {
  ticket->go = std::move(go);
  go_on(ticket);
}

void RequestLimits::go_on(const TicketPtr& ticket) {
  if (ticket->is_withdrawn) return refuse(ticket, stopped_in_line());
  if (ticket->granted_at.size() == ticket->claims.size())
    return std::exchange(ticket->go, nullptr)(std::nullopt);
  const std::string& row = ticket->claims[ticket->granted_at.size()].row;
  Line& line = lines_.try_emplace(row, loop_).first->second;
  line.tickets.push_back(ticket);
  if (line.is_full) note_wait(*ticket);
  if (line.tickets.size() == 1) ask_soon(row);
}

void RequestLimits::refuse(const TicketPtr& ticket, Failure failure) {
  const ModelCall::Go go = std::exchange(ticket->go, nullptr);
  leave(ticket, {});
  if (go) go(std::move(failure));
}

// One that is asking is dealt with when its answer comes, since that may be a grant.
void RequestLimits::withdraw(const TicketPtr& ticket) {
  if (!ticket->go || std::exchange(ticket->is_withdrawn, true) || ticket->is_asking) return;
  loop_.post([this, ticket] { refuse(ticket, stopped_in_line()); });
}

void RequestLimits::leave(const TicketPtr& ticket, LimitUse use) {
  if (std::exchange(ticket->go, nullptr)) ticket->is_withdrawn = true;
  if (ticket->is_asking) return;
  // A smaller claim may be behind it.
  if (ticket->granted_at.size() < ticket->claims.size() && ticket->is_withdrawn)
    ask_soon(ticket->claims[ticket->granted_at.size()].row);
  for (; !ticket->granted_at.empty(); ticket->granted_at.pop_back()) {
    use.granted_at = ticket->granted_at.back();
    settle(ticket->claims[ticket->granted_at.size() - 1], use);
  }
}

void RequestLimits::settle(const LimitClaim& claim, const LimitUse& use) {
  const auto answers = std::make_shared<LimitAnswers>();
  const auto edit = [claim, use, by = party(), answers](const Json& stored) {
    return settle_claim(stored, claim, use, by, *answers);
  };
  commits_.write(metadata_edit(claim.row, edit), [this, row = claim.row, answers] {
    if (answers->next != kNoMember) coordinator_.tell(answers->next, kLimitTopic, row);
  });
  ask_soon(claim.row);
}

// A rate's grant is for that moment. So one that has waited for a budget since gives it back, and asks again.
void RequestLimits::take_grant(const TicketPtr& ticket, Timestamp asked_at) {
  std::vector<LimitClaim>& claims = ticket->claims;
  std::vector<Timestamp>& times = ticket->granted_at;
  const auto rate = std::ranges::find_if(
      claims, [](const LimitClaim& claim) { return std::holds_alternative<RateClaim>(claim.what); });
  const std::ptrdiff_t place = rate - claims.begin();
  const bool is_stale = std::exchange(ticket->has_waited, false) && place < std::ssize(times);
  times.push_back(asked_at);
  if (is_stale) {
    settle(*rate, {.granted_at = times[static_cast<std::size_t>(place)]});
    times.erase(times.begin() + place);
    std::rotate(rate, rate + 1, claims.end());
  }
  go_on(ticket);
}

void RequestLimits::ask_soon(const std::string& row) {
  const auto line = lines_.find(row);
  if (line == lines_.end()) return;
  line->second.has_news = true;
  if (!line->second.is_asking) line->second.next_ask.start({}, [this, row] { ask(std::string(row)); });
}

void RequestLimits::ask(const std::string& row) {
  Line& line = lines_.at(row);
  std::vector<LimitClaim> claims;
  for (auto next = line.tickets.begin(); next != line.tickets.end() && claims.size() < kClaimsPerCommit;) {
    Ticket& ticket = **next;
    if (ticket.is_withdrawn) {
      next = line.tickets.erase(next);
      continue;
    }
    ticket.is_asking = true;
    claims.push_back(ticket.claims[ticket.granted_at.size()]);
    ++next;
  }
  if (claims.empty()) {
    lines_.erase(row);
    return;
  }
  line.is_asking = true;
  line.has_news = false;
  const auto answers = std::make_shared<LimitAnswers>();
  const LimitParty by = party();
  commits_.write(
      metadata_edit(row, [claims, by,
                          answers](const Json& stored) { return take_claims(stored, claims, by, *answers); }),
      [this, row, asked = claims.size(), answers, at = by.now] {
        if (coordinator_.check_lease()) take_answers(row, asked, *answers, at);
      });
}

void RequestLimits::take_answers(const std::string& row, std::size_t asked, const LimitAnswers& answers,
                                 Timestamp asked_at) {
  Line& line = lines_.at(row);
  const std::vector<TicketPtr> tickets(line.tickets.begin(),
                                       std::next(line.tickets.begin(), static_cast<std::ptrdiff_t>(asked)));
  for (std::size_t i = 0; i < tickets.size(); ++i) {
    const TicketPtr& ticket = tickets[i];
    ticket->is_asking = false;
    if (i >= answers.verdicts.size()) {
      if (ticket->is_withdrawn) refuse(ticket, stopped_in_line());
      continue;
    }
    line.tickets.pop_front();
    if (const auto& spent = answers.verdicts[i]) {
      refuse(ticket, budget_failure(std::get<BudgetClaim>(ticket->claims[ticket->granted_at.size()].what),
                                    *spent, loop_.now()));
    } else {
      take_grant(ticket, asked_at);
    }
  }
  if (answers.next != kNoMember) coordinator_.tell(answers.next, kLimitTopic, row);
  line.is_asking = false;
  if (const bool is_full = answers.verdicts.size() < asked;
      std::exchange(line.is_full, is_full) != is_full && is_full) {
    for (const TicketPtr& behind : line.tickets) note_wait(*behind);
  }
  if (line.has_news || answers.verdicts.size() == asked) return ask_soon(row);
  // Another process may die, or its notification be missed.
  const auto poll =
      coordinator_.is_shared() ? std::optional(loop_.now() + std::chrono::seconds(1)) : std::nullopt;
  if (const std::optional<Timestamp> due = earliest(answers.room_at, poll))
    line.next_ask.start(*due - loop_.now(), [this, row] { ask(std::string(row)); });
}

}  // namespace perdure
