#pragma once

#include <deque>
#include <memory>

#include "engine/calls/model_call.hpp"
#include "operators/scoped_timer.hpp"
#include "scheduler/coordination/coordinator.hpp"
#include "scheduler/runtime/limit_rows.hpp"

namespace perdure {

// Gets model requests their shares of the rows of limit_rows.hpp, one row after another. This process's
// requests for a row wait in the order of asking, and the first of them ask together in one commit.
class RequestLimits {
 public:
  struct Ticket {
    std::vector<LimitClaim> claims;
    std::vector<Timestamp> granted_at;  // Of the first claims, which it has.
    ModelCall::Go go;                   // While it waits.
    bool is_asking = false;             // Its claim is in a commit.
    bool is_withdrawn = false;
    bool has_waited = false;  // For the claim that it is asking for.
    std::function<void(std::string)> log;
  };
  using TicketPtr = std::shared_ptr<Ticket>;

  RequestLimits(EventLoop& loop, Commits& commits, Coordinator& coordinator);

  // `go` runs in a later job, once all claims are on disk or one is refused.
  void enter(const TicketPtr& ticket, ModelCall::Go go);
  // Has `go` refuse it soon, if it still waits.
  void withdraw(const TicketPtr& ticket);
  // Gives back what it has, with the commit of the present job. `go` no longer runs.
  void leave(const TicketPtr& ticket, LimitUse use);

 private:
  struct Line {
    explicit Line(EventLoop& loop) : next_ask(loop) {}
    std::deque<TicketPtr> tickets;
    ScopedTimer next_ask;
    bool is_asking = false;
    bool is_full = false;   // When it last asked.
    bool has_news = false;  // Since it asked.
  };

  LimitParty party() const;
  void go_on(const TicketPtr& ticket);
  void take_grant(const TicketPtr& ticket, Timestamp asked_at);
  void settle(const LimitClaim& claim, const LimitUse& use);
  void refuse(const TicketPtr& ticket, Failure failure);
  void ask_soon(const std::string& row);
  void ask(const std::string& row);
  void take_answers(const std::string& row, std::size_t asked, const LimitAnswers& answers,
                    Timestamp asked_at);

  EventLoop& loop_;
  Commits& commits_;
  Coordinator& coordinator_;
  std::string process_;
  ByName<Line> lines_;
};

}  // namespace perdure
