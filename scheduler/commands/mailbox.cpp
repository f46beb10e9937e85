#include "scheduler/commands/mailbox.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "scheduler/commands/mail_codec.hpp"

namespace perdure {
namespace {

constexpr const char* kMailTopic = "mail";
constexpr const char* kTakenTopic = "taken";
constexpr const char* kReplyTopic = "reply";
constexpr Duration kCheckMailAfter = std::chrono::milliseconds(200);
constexpr unsigned kMostTimesMissed = 10;

// Null if it cannot be read.
Json parse_mail(const std::string& text) {
  auto mail = parse_json(text, Limits::kStoredNesting);
  return mail ? *std::move(mail) : Json();
}

std::uint64_t number_in_mail(const Json& mail, std::string_view key) {
  boost::json::error_code absent;
  const Json* value = json_member(mail, key);
  return value != nullptr ? value->to_number<std::uint64_t>(absent) : 0;
}

const Json& part_of_mail(const Json& mail, std::string_view key) {
  static const Json absent;
  const Json* value = json_member(mail, key);
  return value != nullptr ? *value : absent;
}

bool may_be_repeated(const RunCommand& command) {
  return std::holds_alternative<StartCommand>(command.action) ||
         std::holds_alternative<ResumeCommand>(command.action) ||
         std::holds_alternative<CancelCommand>(command.action);
}

Error no_reply_about(const std::string& run_id) {
  return {errors::kStore,
          fmt::format("the request went to the process that has run {0}, and no reply came. It may have been "
                      "carried out, or may yet be, so look at `perdure status {0}` before you repeat it",
                      run_id)};
}

}  // namespace

Mailbox::Mailbox(Runtime& runtime, const HostMode& mode, RequestReads& reads, Executor& executor)
    : runtime_(runtime),
      coordinator_(runtime.coordinator()),
      mode_(mode),
      reads_(reads),
      executor_(executor),
      next_check_(runtime.loop()) {
  listen();
}

void Mailbox::listen() {
  coordinator_.on({kMailTopic}, [this](const std::string& run_id) {
    if (runtime_.is_in_use(run_id)) collect(run_id);
  });
  coordinator_.on({kReplyTopic}, [this](const std::string& text) { take_reply(text); });
  coordinator_.on({kTakenTopic}, [this](const std::string& text) {
    const Json word = parse_mail(text);
    if (const auto sent = sent_.find(number_in_mail(word, "number")); sent != sent_.end())
      sent->second.taker = number_in_mail(word, "by");
  });
  // A member's last reply comes before the notice that it has gone, but the list of members may be ahead of
  // the notices. After a gap, any reply may have been missed.
  coordinator_.on({topics::kMembers}, [this](const std::string&) {
    runtime_.loop().after(kCheckMailAfter, [this] { give_up_on_taken(false); });
  });
  coordinator_.on({topics::kGap}, [this](const std::string& text) { give_up_on_taken(text == kGapOfOwn); });
  // A sender sees to its own mail for as long as it lives.
  coordinator_.on({topics::kMembers, topics::kGap}, [this](const std::string&) { collect_all(); });
  runtime_.loop().post([this] { collect_all(); });
}

void Mailbox::deliver(RunCommand command, CommandDone done) {
  const auto* start = std::get_if<StartCommand>(&command.action);
  if (!executor_.check_takes_work() || (start != nullptr && start->makes_id)) {
    executor_.execute(std::move(command), std::move(done));
    return;
  }
  const auto sent = std::make_shared<Sent>(Sent{std::move(command), std::move(done)});
  const std::string run_id = sent->command.run_id;
  runtime_.ownership().reserve(run_id, [this, run_id, sent](Result<LockPtr> lock) {
    if (!lock) {
      mask_and_post(std::move(*sent));
    } else if (std::holds_alternative<StartCommand>(sent->command.action)) {
      executor_.execute(std::move(sent->command),
                        [kept = *lock, then = std::move(sent->done)](Result<CommandOutcome> outcome) {
                          then(std::move(outcome));
                        });
    } else {
      inboxes_[run_id].local.push_back(
          {.command = std::move(sent->command), .callers = {std::move(sent->done)}});
      serve(run_id, *std::move(lock));
    }
  });
}

void Mailbox::deliver_later(Sent sent) {
  runtime_.loop().after(kCheckMailAfter / 4,
                        [this, sent = std::move(sent)] { deliver(sent.command, sent.done); });
}

// The mailbox is stored too.
void Mailbox::mask_and_post(Sent sent) {
  if (std::holds_alternative<StartCommand>(sent.command.action) ||
      user_text_of(sent.command.action).empty()) {
    post(std::move(sent), {});
    return;
  }
  const std::string run_id = sent.command.run_id;
  reads_.request_about(run_id, read_dags_of, [this, sent = std::move(sent)](const Result<DagList>& dags) {
    if (dags) {
      post(sent, *dags);
    } else if (dags.error().type == errors::kNotFound || dags.error().type == errors::kPurged) {
      deliver_later(sent);  // The process that has its lock is making it, or is about to let it go.
    } else {
      sent.done(dags.error());
    }
  });
}

void Mailbox::post(Sent sent, const DagList& dags) {
  RunCommand masked = sent.command;
  Result<void> allowed = executor_.check_takes_work();
  if (allowed) allowed = mask_command(runtime_.operators(), dags, masked.action);
  if (!allowed) {
    sent.done(allowed.error());
    return;
  }
  const std::uint64_t number = ++sent_count_;
  const JsonObject mail{
      {"from", coordinator_.self()}, {"number", number}, {"command", encode_command(masked)}};
  if (sent_.empty()) next_check_.start(kCheckMailAfter, [this] { check_sent(); });
  sent_.emplace(number, std::move(sent));
  runtime_.try_write(PostMessage{masked.run_id, to_json(mail)}, [this, number](WriteOutcome outcome) {
    const auto posted = sent_.find(number);
    if (posted == sent_.end()) return;
    posted->second.is_posted = true;
    if (outcome == WriteOutcome::kRefused) deliver_later(std::move(sent_.extract(posted).mapped()));
  });
  coordinator_.tell(kNoMember, kMailTopic, masked.run_id);
}

void Mailbox::take_reply(const std::string& text) {
  const Json reply = parse_mail(text);
  auto node = sent_.extract(number_in_mail(reply, "number"));
  if (!node) return;
  Sent& sent = node.mapped();
  sent.done(decode_outcome(sent.command.run_id, part_of_mail(reply, "outcome")));
}

void Mailbox::check_sent() {
  for (auto& [number, sent] : sent_) {
    if (!sent.is_posted || sent.taker != kNoMember || std::exchange(sent.is_being_checked, true)) continue;
    const auto is_there = [&store = reads_.store(), id = sent.command.run_id, self = coordinator_.self(),
                           own = number](RunReader& /*reader*/) {
      const auto messages = store.mailbox(id);
      return !messages || std::ranges::any_of(*messages, [&](const Message& message) {
        const Json mail = parse_mail(message.body);
        return number_in_mail(mail, "from") == self && number_in_mail(mail, "number") == own;
      });
    };
    reads_.request(kAnyThread, is_there, [this, own = number](bool found) { check(own, found); });
  }
  if (!sent_.empty() && !runtime_.has_failed()) next_check_.start(kCheckMailAfter, [this] { check_sent(); });
}

// The run may have changed hands since, or be in nobody's.
void Mailbox::check(std::uint64_t number, bool is_in_mailbox) {
  const auto found = sent_.find(number);
  if (found == sent_.end()) return;
  Sent& sent = found->second;
  sent.is_being_checked = false;
  if (is_in_mailbox) {
    const std::string run_id = sent.command.run_id;
    coordinator_.tell(kNoMember, kMailTopic, run_id);
    collect(run_id);
  } else if (sent.taker == kNoMember && ++sent.times_missed == kMostTimesMissed) {
    give_up_on(number);
  }
}

void Mailbox::give_up_on(std::uint64_t number) {
  Sent sent = std::move(sent_.extract(number).mapped());
  if (may_be_repeated(sent.command)) {
    deliver_later(std::move(sent));
  } else {
    sent.done(no_reply_about(sent.command.run_id));
  }
}

void Mailbox::give_up_on_taken(bool all) {
  std::vector<std::uint64_t> lost;
  for (const auto& [number, sent] : sent_) {
    if (sent.taker != kNoMember && (all || coordinator_.find(sent.taker) == nullptr)) lost.push_back(number);
  }
  for (const std::uint64_t number : lost) give_up_on(number);
}

void Mailbox::give_up() {
  for (const auto& [number, sent] : std::exchange(sent_, {})) {
    sent.done(
        may_be_repeated(sent.command)
            ? Error{errors::kStoreBusy, "this process is stopping; send the request again, to another daemon"}
            : no_reply_about(sent.command.run_id));
  }
}

void Mailbox::collect(const std::string& run_id) {
  if (!executor_.check_takes_work()) return;
  runtime_.ownership().reserve(run_id, [this, run_id](Result<LockPtr> lock) {
    if (lock) serve(run_id, *std::move(lock));
  });
}

void Mailbox::collect_all() {
  if (!mode_.is_daemon || !runtime_.runs_dags()) return;
  const auto read = [&store = reads_.store()](RunReader& /*reader*/) { return store.runs_with_mail(); };
  reads_.request(kAnyThread, read, [this](const Result<std::vector<std::string>>& runs) {
    if (!runs) return runtime_.fail(runs.error());
    for (const std::string& run_id : *runs) collect(run_id);
  });
}

void Mailbox::serve(const std::string& run_id, LockPtr lock) {
  Inbox& inbox = inboxes_[run_id];
  inbox.lock = std::move(lock);
  inbox.must_read = true;
  if (!std::exchange(inbox.is_busy, true)) next_turn(run_id);
}

void Mailbox::next_turn(const std::string& run_id) {
  Inbox& inbox = inboxes_.at(run_id);
  if (!inbox.turns.empty()) {
    Turn turn = std::move(inbox.turns.front());
    inbox.turns.pop_front();
    carry_out(run_id, std::move(turn));
    return;
  }
  if (!std::exchange(inbox.must_read, false)) {
    inboxes_.erase(run_id);
    return;
  }
  const auto read = [&store = reads_.store(), run_id](RunReader& /*reader*/) {
    return store.mailbox(run_id);
  };
  const auto take = [this, run_id,
                     local = std::exchange(inbox.local, {})](const Result<std::vector<Message>>& messages) {
    if (!messages) return runtime_.fail(messages.error());
    Inbox& filled = inboxes_.at(run_id);
    for (const Message& message : *messages) {
      const Json mail = parse_mail(message.body);
      queue(filled, {decode_command(run_id, part_of_mail(mail, "command")),
                     message.number,
                     {{number_in_mail(mail, "from"), number_in_mail(mail, "number")}}});
    }
    for (const Turn& turn : local) queue(filled, turn);
    next_turn(run_id);
  };
  reads_.request(kAnyThread, read, take);
}

// Someone whose retry or clear got no reply may see that it was not carried out, and ask again. The second
// must not then clear what the first has just set going.
void Mailbox::queue(Inbox& inbox, Turn turn) {
  const auto same = std::ranges::find_if(inbox.turns, [&](const Turn& earlier) {
    return turn.command && earlier.command && std::holds_alternative<ReopenCommand>(turn.command->action) &&
           encode_command(*turn.command) == encode_command(*earlier.command);
  });
  // Messages are taken in order, so one can join only the last.
  if (same == inbox.turns.end() || (turn.through > 0 && std::next(same) != inbox.turns.end())) {
    inbox.turns.push_back(std::move(turn));
    return;
  }
  same->through = std::max(same->through, turn.through);
  same->senders.insert(same->senders.end(), turn.senders.begin(), turn.senders.end());
  same->callers.insert(same->callers.end(), turn.callers.begin(), turn.callers.end());
}

void Mailbox::carry_out(const std::string& run_id, Turn turn) {
  const auto own = std::make_shared<Turn>(std::move(turn));
  const auto is_over = std::make_shared<bool>(false);
  // A command that waits for tasks to stop ends its turn early, so that a cancel need not wait behind it.
  const auto end_turn = [this, run_id, own, is_over](bool takes_mail) {
    *is_over = true;
    if (takes_mail && own->through > 0)
      runtime_.try_write(TakeMessages{run_id, own->through}, [](WriteOutcome /*outcome*/) {});
    runtime_.loop().post([this, run_id] { next_turn(run_id); });
  };
  const auto on_stopping = [this, own, end_turn] {
    end_turn(true);
    for (const Sender& sender : own->senders) {
      coordinator_.tell(sender.member, kTakenTopic,
                        to_json(JsonObject{{"number", sender.number}, {"by", coordinator_.self()}}));
    }
  };
  const auto done = [this, own, is_over, end_turn](const Result<CommandOutcome>& outcome) {
    // A process that is stopping has done nothing, and leaves the mail to the run's next owner.
    const bool is_left = !*is_over && !outcome && outcome.error().type == errors::kStoreBusy;
    if (!*is_over) end_turn(!is_left);
    for (const CommandDone& caller : own->callers) caller(outcome);
    if (is_left) return;
    for (const Sender& sender : own->senders) {
      coordinator_.tell(sender.member, kReplyTopic,
                        to_json(JsonObject{{"number", sender.number}, {"outcome", encode_outcome(outcome)}}));
    }
  };
  if (const Result<void> may = executor_.check_takes_work(); may && own->command) {
    executor_.execute(*own->command, done, on_stopping);
  } else {
    done(may ? own->command.error() : may.error());
  }
}

}  // namespace perdure
