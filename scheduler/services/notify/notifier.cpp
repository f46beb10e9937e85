#include "scheduler/services/notify/notifier.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/text.hpp"

namespace perdure {
namespace {

constexpr const char* kNotificationTopic = "notification";

}  // namespace

Result<void> Notifier::start(Duration grace, Report report) {
  grace_ = grace;
  report_ = std::move(report);
  sends_ = true;
  Peers* peers = runtime_.peers();
  if (peers == nullptr) return note_backlog();
  peers->on({topics::kBeat, topics::kMembers}, [this](const std::string&) { see_to_sending(false); });
  peers->on({topics::kGap}, [this](const std::string&) { see_to_sending(true); });
  peers->on({kNotificationTopic}, [this](const std::string& receiver) {
    if (!is_the_sender()) return;
    receivers_.note(receiver, {}, runtime_.loop().now());
    wake();
  });
  see_to_sending(false);
  return {};
}

Result<void> Notifier::note_backlog() {
  PERDURE_ASSIGN(const auto backlog, outbox_.backlog());
  for (const auto& queue : backlog) receivers_.note(queue.first, {}, runtime_.loop().now());
  wake();
  return {};
}

// A command sends only while there is no daemon.
void Notifier::see_to_sending(bool may_have_missed_some) {
  Peers& peers = *runtime_.peers();
  const Member* self = peers.find(peers.self());
  const bool wants_to = sends_ && !runtime_.draining() && self != nullptr &&
                        (self->kind == MemberKind::kDaemon || !peers.has_daemon());
  if (!wants_to && receivers_.under_way() == 0) senders_hold_ = nullptr;
  if (!wants_to || (senders_hold_ && !may_have_missed_some)) return;
  senders_hold_ = peers.take("notifications");
  if (const auto noted = senders_hold_ ? note_backlog() : Result<void>(); !noted)
    runtime_.fail(noted.error());
}

std::function<void()> Notifier::on_decided(const Run& run, std::span<const Record> records,
                                           std::uint64_t sequence) {
  std::vector<Notification> made;
  for (const RunEvent& event : events_to_notify(run, records, sequence, page_url_)) {
    for (Notification& notification : notifications_of(run, event, runtime_.loop().now())) {
      if (const auto kept = outbox_.put(notification); !kept) runtime_.fail(kept.error());
      if (!is_the_sender()) runtime_.peers()->tell(kNoMember, kNotificationTopic, notification.receiver);
      notification.target = nullptr;  // It is read back when its turn comes.
      made.push_back(std::move(notification));
    }
  }
  if (made.empty()) return {};
  return [this, made = std::move(made)] {
    for (const Notification& notification : made) {
      if (notification.template_error) tell_of_template(notification);
      if (notification.state == NotificationState::kPending && is_the_sender())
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
    if (sends_ && is_the_sender() && !is_out_of_time_ && !runtime_.draining() && unwritten_removals_ == 0)
      send_due();
    finish_if_done();
  });
}

void Notifier::send_due() {
  const Timestamp now = runtime_.loop().now();
  while (Receivers::Receiver* receiver = receivers_.take_turn(now)) {
    if (const auto taken = take_turn(*receiver); !taken) {
      runtime_.fail(taken.error());
      return;
    }
  }
  if (const auto next = receivers_.next_turn()) next_turn_.start_at(*next, [this] { wake(); });
}

Result<void> Notifier::take_turn(Receivers::Receiver& receiver) {
  PERDURE_ASSIGN(auto places, outbox_.queue(receiver.id, receiver.from, receiver.under_way.size() + 1));
  std::erase_if(places, [&](const QueuePlace& place) { return receiver.under_way.contains(place); });
  const Timestamp now = runtime_.loop().now();
  if (places.empty()) {
    receivers_.found_empty(receiver);
    return {};
  }
  if (places.front().due > now) {
    receivers_.wait_for(receiver, places.front());
    return {};
  }
  const std::optional<HoldPtr> held = outbox_.hold(places.front().run_id);
  PERDURE_ASSIGN(const bool is_free,
                 !held || !*held ? Result<bool>(held.has_value()) : outbox_.has(places.front()));
  receivers_.begin(receiver, places.front(), now);
  if (!is_free) {  // Another process is purging its run.
    receivers_.end(receiver.id, places.front(), NotifyLimits::kFirstDelay, now);
    return {};
  }
  PERDURE_ASSIGN(const Notification notification, outbox_.read(places.front()));
  Result<ToolCall> call = call_for(notification);
  if (!call) {
    conclude(notification, permanent(call.error()));
    return {};
  }
  const auto done = [this, notification, held](const ToolReply& reply) {
    calls_.erase(notification.id);
    conclude(notification,
             reply.delivery == Delivery::kSucceeded ? std::nullopt : std::optional(reply.failure),
             reply.is_redirect);
  };
  calls_[notification.id] =
      runtime_.operators().notify(*std::move(call), notification.task_started_run, done);
  return {};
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
  if (forgotten_.erase(tried.id) == 0) {
    Result<void> kept = outbox_.dequeue(tried.receiver, place_of(tried));
    if (kept) kept = outbox_.put(next);
    if (!kept) runtime_.fail(kept.error());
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
  if (!done_ || receivers_.under_way() > 0 || std::exchange(waits_for_runs_, true)) return;
  runtime_.when_idle([this] {
    waits_for_runs_ = false;
    if (!is_woken_ && receivers_.under_way() == 0) std::exchange(done_, nullptr)();
  });
}

void Notifier::kill_all() {
  for (const auto& call : calls_) runtime_.operators().kill(call.second);
}

void Notifier::stop() {
  if (!std::exchange(sends_, false) || !report_) return;
  if (runtime_.peers() != nullptr && runtime_.peers()->has_daemon()) return;
  const Result<std::uint64_t> left = pending();
  if (left && *left == 0) return;
  const std::string message =
      left
          ? fmt::format(
                "{} left for later, to be sent by `perdure serve` or the next command that changes a run{}{}",
                count_of(*left, "notification"),
                last_failure_.empty() ? "" : "; the last failure: ", last_failure_)
          : "cannot tell whether notifications are left: " + left.error().message;
  report_({NotifyTrouble::Kind::kLeft, message, {}});
}

void Notifier::add_to_status(JsonObject& status, const std::string& run_id) const {
  const auto kept = outbox_.of_run(run_id, NotifyLimits::kShownPerRun);
  if (!kept)
    status["warnings"].emplace_array().emplace_back("its notifications cannot be shown: " +
                                                    kept.error().message);
  if (!kept || kept->empty()) return;
  JsonArray& views = status["notifications"].emplace_array();
  for (const Notification& notification : *kept) views.emplace_back(notification_view(notification));
}

Result<bool> Notifier::has_pending(const std::string& run_id) const {
  PERDURE_ASSIGN(const auto all, outbox_.of_run(run_id));
  return std::ranges::count(all, NotificationState::kPending, &Notification::state) > 0;
}

Result<void> Notifier::forget(const std::string& run_id) {
  PERDURE_ASSIGN(const auto all, outbox_.of_run(run_id));
  if (all.empty()) return {};
  for (const Notification& notification : all) {
    PERDURE_TRY(outbox_.remove(notification));
    if (calls_.contains(notification.id)) forgotten_.insert(notification.id);
  }
  // Queues are read from the disk, which still has them until then.
  ++unwritten_removals_;
  runtime_.when_durable([this] {
    --unwritten_removals_;
    wake();
  });
  return {};
}

Result<std::uint64_t> Notifier::pending() const {
  PERDURE_ASSIGN(const auto backlog, outbox_.backlog());
  std::uint64_t sum = 0;
  for (const auto& queue : backlog) sum += queue.second;
  return sum;
}

}  // namespace perdure
