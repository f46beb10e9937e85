#include "scheduler/services/notify/notifier.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/text.hpp"

namespace perdure {
namespace {

constexpr const char* kNotificationTopic = "notification";

}  // namespace

void Notifier::start(Duration grace, Report report) {
  grace_ = grace;
  report_ = std::move(report);
  sends_ = true;
  Coordinator& coordinator = runtime_.coordinator();
  coordinator.on({topics::kHeartbeat, topics::kMembers},
                 [this](const std::string&) { see_to_sending(false); });
  coordinator.on({topics::kGap}, [this](const std::string&) { see_to_sending(true); });
  coordinator.on({kNotificationTopic}, [this](const std::string& receiver) {
    if (!senders_lock_) return;
    receivers_.note(receiver, {}, runtime_.loop().now());
    wake();
  });
  see_to_sending(false);
}

void Notifier::note_backlog() {
  ++backlog_reads_;
  runtime_.read_store(read_backlog, [this](const auto& backlog) {
    --backlog_reads_;
    if (!backlog) return runtime_.fail(backlog.error());
    for (const auto& queue : *backlog) receivers_.note(queue.first, {}, runtime_.loop().now());
    wake();
  });
}

// A command sends only while there is no daemon.
void Notifier::see_to_sending(bool may_have_missed_some) {
  Coordinator& coordinator = runtime_.coordinator();
  const Member* self = coordinator.find(coordinator.self());
  const bool wants_to = sends_ && !runtime_.draining() &&
                        (!coordinator.has_daemon() || (self != nullptr && self->kind == MemberKind::kDaemon));
  if (!wants_to && !is_under_way()) senders_lock_ = nullptr;
  if (!wants_to || (senders_lock_ && !may_have_missed_some)) return;
  ++backlog_reads_;
  coordinator.lock("notifications", [this](LockPtr lock) {
    --backlog_reads_;
    senders_lock_ = std::move(lock);
    senders_lock_ ? note_backlog() : finish_if_done();
  });
}

std::function<void()> Notifier::on_decided(const Run& run, std::span<const Record> records,
                                           std::uint64_t sequence) {
  std::vector<Notification> made;
  for (const RunEvent& event : events_to_notify(run, records, sequence, page_url_)) {
    for (Notification& notification : notifications_of(run, event, runtime_.loop().now())) {
      outbox_.put(notification);
      if (!senders_lock_) runtime_.coordinator().tell(kNoMember, kNotificationTopic, notification.receiver);
      notification.target = nullptr;  // It is read back when its turn comes.
      made.push_back(std::move(notification));
    }
  }
  if (made.empty()) return {};
  return [this, made = std::move(made)] {
    for (const Notification& notification : made) {
      if (notification.template_error) tell_of_template(notification);
      if (notification.state == NotificationState::kPending && senders_lock_)
        receivers_.note(notification.receiver, place_of(notification), runtime_.loop().now());
    }
    wake();
  };
}

// By way of the committer, so that nothing leaves after a failed write.
void Notifier::wake() {
  if (std::exchange(is_woken_, true)) return;
  runtime_.when_durable([this] {
    is_woken_ = false;
    send_due();
    finish_if_done();
  });
}

bool Notifier::may_send() const {
  return sends_ && senders_lock_ && !is_out_of_time_ && !runtime_.draining();
}

// One queue is read at a time, so a receiver whose turn it is stays in memory until its read is back.
void Notifier::send_due() {
  if (is_reading_ || !may_send()) return;
  Receivers::Receiver* receiver = receivers_.take_turn(runtime_.loop().now());
  if (receiver == nullptr) {
    if (const auto next = receivers_.next_turn()) next_turn_.start_at(*next, [this] { wake(); });
    return;
  }
  is_reading_ = true;
  runtime_.side().request(
      [&store = runtime_.store(), id = receiver->id, from = receiver->from,
       limit = receiver->under_way.size() + 1] { return read_queue(store, id, from, limit); },
      [this, receiver, under_way = receiver->under_way](Result<std::vector<QueuePlace>> places) {
        is_reading_ = false;
        if (!places) runtime_.fail(places.error());
        if (runtime_.has_failed()) return;
        std::erase_if(*places, [&](const QueuePlace& place) { return under_way.contains(place); });
        take_turn(*receiver, *places);
        send_due();
        finish_if_done();
      });
}

void Notifier::take_turn(Receivers::Receiver& receiver, const std::vector<QueuePlace>& places) {
  const Timestamp now = runtime_.loop().now();
  if (places.empty()) return receivers_.found_empty(receiver);
  const QueuePlace& place = places.front();
  if (place.due > now || !may_send() || !Receivers::may_begin(receiver, now))
    return receivers_.wait_for(receiver, place);
  receivers_.begin(receiver, place, now);
  is_forgotten_[place] = false;
  runtime_.coordinator().lock(outbox_lock(place.run_id),
                              [this, id = receiver.id, place](const LockPtr& lock) {
                                lock ? fetch(id, place, lock) : pass_over(id, place);
                              });
}

void Notifier::fetch(const std::string& receiver, const QueuePlace& place, const LockPtr& lock) {
  runtime_.read_store([receiver, place](const Store& store) { return read_queued(store, receiver, place); },
                      [this, receiver, place, lock](const Result<std::optional<Notification>>& queued) {
                        if (!queued) return runtime_.fail(queued.error());
                        if (!*queued || is_forgotten_.at(place) || !may_send())
                          return pass_over(receiver, place);
                        send(**queued, lock);
                      });
}

// Its run is being purged, or this process is stopping.
void Notifier::pass_over(const std::string& receiver, const QueuePlace& place) {
  is_forgotten_.erase(place);
  receivers_.end(receiver, place, NotifyLimits::kFirstDelay, runtime_.loop().now());
  receivers_.note(receiver, place, runtime_.loop().now());
  wake();
}

void Notifier::send(const Notification& notification, const LockPtr& lock) {
  Result<ToolCall> call = call_for(notification);
  if (!call) return conclude(notification, permanent(call.error()));
  const auto done = [this, notification, lock](const ToolReply& reply) {
    calls_.erase(notification.id);
    conclude(notification,
             reply.delivery == Delivery::kSucceeded ? std::nullopt : std::optional(reply.failure),
             reply.is_redirect);
  };
  calls_[notification.id] =
      runtime_.operators().notify(*std::move(call), notification.task_started_run, done);
}

// The slot stays taken until the outcome is on disk, since until then the queue still shows the old place.
void Notifier::conclude(const Notification& tried, const std::optional<Failure>& failure,
                        bool was_redirected) {
  Notification next = after_try(tried, failure, runtime_.loop().now());
  // Every further try would meet the redirect too, and each may follow a delivery.
  if (was_redirected) {
    next.state = NotificationState::kAbandoned;
    next.target = nullptr;
  }
  if (!is_forgotten_.extract(place_of(tried)).mapped()) {
    outbox_.dequeue(tried.receiver, place_of(tried));
    outbox_.put(next);
    if (on_try) on_try(tried.run_id);
  } else if (failure) {
    next.state = NotificationState::kAbandoned;
  }
  const auto pause = failure ? std::optional(pause_after(*failure)) : std::nullopt;
  runtime_.when_durable([this, place = place_of(tried), next = std::move(next), pause] {
    const Timestamp now = runtime_.loop().now();
    receivers_.end(next.receiver, place, pause, now);
    if (next.state == NotificationState::kPending) receivers_.note(next.receiver, place_of(next), now);
    tell_of_try(next);
    wake();
  });
}

void Notifier::tell_of_template(const Notification& notification) {
  const bool is_abandoned = notification.state == NotificationState::kAbandoned;
  ++counts_.template_errors;
  if (is_abandoned) ++counts_.abandoned;
  tell(NotifyTrouble::Kind::kLost, notification,
       fmt::format("{}: {}", is_abandoned ? "cannot be sent" : "is sent with the plain event as its body",
                   notification.template_error->message));
}

void Notifier::tell_of_try(const Notification& notification) {
  if (!notification.error) {
    ++counts_.delivered;
    return;
  }
  ++counts_.failed_tries;
  if (notification.state == NotificationState::kAbandoned) {
    ++counts_.abandoned;
    tell(NotifyTrouble::Kind::kLost, notification,
         fmt::format("was abandoned after {} {}: {}", notification.tries,
                     notification.tries == 1 ? "try" : "tries", notification.error->message));
    return;
  }
  last_failure_ = notification.error->message;
  tell(NotifyTrouble::Kind::kFailedTry, notification,
       fmt::format("failed on try {}, and is due again at {}: {}", notification.tries,
                   format_timestamp(notification.due), last_failure_));
}

void Notifier::tell(NotifyTrouble::Kind kind, const Notification& notification, std::string_view what) const {
  if (!report_) return;
  report_(
      {kind,
       fmt::format("the {} notification of run {} {}", notification.type, notification.run_id, what),
       {{"run_id", notification.run_id}, {"id", notification.id}, {"state", name_of(notification.state)}}});
}

void Notifier::drain(bool at_once) {
  kill_.start(at_once ? Duration::zero() : grace_, [this] { kill_all(); });
}

void Notifier::when_done(std::function<void()> done) {
  if (!sends_) {
    runtime_.when_idle(std::move(done));
    return;
  }
  done_ = std::move(done);
  if (!deadline_) renew_deadline();
  wake();
}

void Notifier::on_released(const Run& /*run*/) {
  if (!deadline_) return;
  renew_deadline();
  wake();
}

void Notifier::renew_deadline() {
  deadline_ = runtime_.loop().now() + grace_;
  is_out_of_time_ = false;
  last_call_.start(grace_, [this] {
    // A run that is still going renews the deadline as it stops.
    runtime_.when_idle([this, reached = deadline_] {
      if (deadline_ == reached) is_out_of_time_ = true;
    });
  });
}

void Notifier::finish_if_done() {
  if (!done_ || is_under_way() || std::exchange(waits_for_runs_, true)) return;
  runtime_.when_idle([this] {
    waits_for_runs_ = false;
    if (!is_woken_ && !is_under_way()) std::exchange(done_, nullptr)();
  });
}

void Notifier::kill_all() {
  for (const auto& call : calls_) runtime_.operators().kill(call.second);
}

void Notifier::stop(std::function<void()> done) {
  if (!std::exchange(sends_, false) || !report_ || runtime_.coordinator().has_daemon()) return done();
  runtime_.read_store(count_pending_notifications, [this, done = std::move(done)](
                                                       const Result<std::uint64_t>& left) {
    if (!left) {
      report_({NotifyTrouble::Kind::kLeft,
               "cannot tell whether notifications are left: " + left.error().message,
               {}});
    } else if (*left > 0) {
      report_(
          {NotifyTrouble::Kind::kLeft,
           fmt::format(
               "{} left for later, to be sent by `perdure serve` or the next command that changes a run{}{}",
               count_of(*left, "notification"),
               last_failure_.empty() ? "" : "; the last failure: ", last_failure_),
           {}});
    }
    done();
  });
}

void Notifier::forget(const std::vector<Notification>& notifications) {
  for (const Notification& notification : notifications) {
    outbox_.remove(notification);
    if (const auto tried = is_forgotten_.find(place_of(notification)); tried != is_forgotten_.end())
      tried->second = true;
  }
}

}  // namespace perdure
