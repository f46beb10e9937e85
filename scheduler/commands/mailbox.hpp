#pragma once

#include <deque>
#include <map>
#include <vector>

#include "operators/scoped_timer.hpp"
#include "scheduler/commands/executor.hpp"
#include "scheduler/commands/masking.hpp"

namespace perdure {

// In a shared store only a run's owner may change it, and a request can reach any process. So a command for
// another process's run is posted to the run's mailbox. Whoever has the run takes it out in the commit that
// carries it out, so that happens once, even if the owner or the sender dies first. The outcome goes back
// as a notice, which can be missed.
class Mailbox {
 public:
  Mailbox(Runtime& runtime, const HostMode& mode, RequestReads& reads, Executor& executor);

  // Has the command carried out here if this process has the run or can take it, after any mail that waits.
  void deliver(RunCommand command, CommandDone done);
  // Answers the callers that still wait for another process. Their mail stays.
  void give_up();

 private:
  struct Sent {
    RunCommand command;
    CommandDone done;
    bool is_posted = false;
    bool is_being_checked = false;
    MemberId taker = kNoMember;
    unsigned times_missed = 0;  // In the mailbox, with no word of who took it.
  };
  struct Sender {
    MemberId member = kNoMember;
    std::uint64_t number = 0;  // Among what it has sent.
  };
  // A command whose turn is to come. It has several askers if it was asked for again while it waited.
  struct Turn {
    Result<RunCommand> command;
    std::uint64_t through = 0;  // Its last message, if it came as mail.
    std::vector<Sender> senders;
    std::vector<CommandDone> callers;  // In this process.
  };
  // Of a run whose lock this process has.
  struct Inbox {
    LockPtr lock;
    std::deque<Turn> turns;
    std::vector<Turn> local;  // They go behind the mail that is read next.
    bool must_read = false;
    bool is_busy = false;
  };

  void listen();
  void deliver_later(Sent sent);
  void mask_and_post(Sent sent);
  void post(Sent sent, const DagList& dags);
  void take_reply(const std::string& text);
  void check_sent();
  void check(std::uint64_t number, bool is_in_mailbox);
  void give_up_on(std::uint64_t number);
  void give_up_on_taken(bool all);

  void collect(const std::string& run_id);
  void collect_all();
  void serve(const std::string& run_id, LockPtr lock);
  void next_turn(const std::string& run_id);
  static void queue(Inbox& inbox, Turn turn);
  void carry_out(const std::string& run_id, Turn turn);

  Runtime& runtime_;
  Coordinator& coordinator_;
  const HostMode& mode_;
  RequestReads& reads_;
  Executor& executor_;
  std::map<std::uint64_t, Sent> sent_;
  std::uint64_t sent_count_ = 0;
  ByName<Inbox> inboxes_;
  ScopedTimer next_check_;
};

}  // namespace perdure
