#pragma once

#include <functional>
#include <map>
#include <string>

#include "operators/scoped_timer.hpp"
#include "scheduler/services/notify/receivers.hpp"

namespace perdure {

// What an operator should hear about notifications.
struct NotifyTrouble {
  enum class Kind : std::uint8_t {
    kFailedTry,  // It will be tried again.
    kLost,       // It was abandoned, or its template failed.
    kLeft,       // The process is ending with some still pending.
  };
  Kind kind = Kind::kFailedTry;
  std::string message;
  JsonObject fields;  // For a log.
};

// Carries out DAGs' `notify`, at least once. A notification is committed with the record that causes it, is
// sent only after that, and stays in the outbox until it has arrived. Used on the loop's thread only.
class Notifier final : public RunObserver {
 public:
  using Report = std::function<void(const NotifyTrouble&)>;
  // Since the process started.
  struct Counts {
    std::uint64_t delivered = 0;
    std::uint64_t failed_tries = 0;
    std::uint64_t abandoned = 0;
    std::uint64_t template_errors = 0;
  };

  explicit Notifier(Runtime& runtime)
      : runtime_(runtime), next_turn_(runtime.loop()), last_call_(runtime.loop()), kill_(runtime.loop()) {}

  // Begins to send, also what earlier processes left. Until then notifications are only stored.
  void start(Duration grace, Report report);
  // From now on events link to the page at this URL. Empty for none.
  void link_to(std::string page_url) { page_url_ = std::move(page_url); }
  // Goes with Runtime::drain: what is under way gets the grace period, or none.
  void drain(bool at_once);
  // Runs `done` once no run is loaded and nothing is due or under way. It does not wait for a later try, and
  // starts none from a grace period after the last run has stopped. One caller at a time.
  void when_done(std::function<void()> done);
  // Sends nothing more, and reports what is left before it calls `done`.
  void stop(std::function<void()> done);

  // Removes these from the outbox, sent or not. One that is under way is not tried again. They must have been
  // read under their run's outbox_lock(), and `on_try` must not have named their run since.
  void forget(const std::vector<Notification>& notifications);
  // Hears of each run of which a try has changed a notification.
  std::function<void(const std::string& run_id)> on_try;
  const Counts& counts() const { return counts_; }

  std::function<void()> on_decided(const Run& run, std::span<const Record> records,
                                   std::uint64_t sequence) override;
  void on_released(const Run& run) override;

 private:
  void note_backlog();
  void see_to_sending(bool may_have_missed_some);
  bool may_send() const;
  void wake();
  void send_due();
  void take_turn(Receivers::Receiver& receiver, const std::vector<QueuePlace>& places);
  void fetch(const std::string& receiver, const QueuePlace& place, const LockPtr& lock);
  void pass_over(const std::string& receiver, const QueuePlace& place);
  void send(const Notification& notification, const LockPtr& lock);
  bool is_under_way() const { return is_reading_ || backlog_reads_ > 0 || receivers_.under_way() > 0; }
  void conclude(const Notification& tried, const std::optional<Failure>& failure,
                bool was_redirected = false);
  void tell_of_template(const Notification& notification);
  void tell_of_try(const Notification& notification);
  void tell(NotifyTrouble::Kind kind, const Notification& notification, std::string_view what) const;
  void renew_deadline();
  void finish_if_done();
  void kill_all();

  Runtime& runtime_;
  Outbox outbox_{runtime_};
  Receivers receivers_;
  std::map<std::string, Operators::CallId> calls_;  // By the notification's id.
  std::map<QueuePlace, bool> is_forgotten_;         // Has each that is being fetched or sent.
  bool is_reading_ = false;                         // A receiver's queue.
  std::size_t backlog_reads_ = 0;
  Counts counts_;
  std::string page_url_;
  std::string last_failure_;
  Duration grace_{};
  Report report_;
  bool sends_ = false;
  LockPtr senders_lock_;  // One process of a shared store sends for all, so that the limits hold.
  bool is_woken_ = false;
  ScopedTimer next_turn_;

  // For the process's end.
  std::function<void()> done_;
  std::optional<Timestamp> deadline_;
  bool is_out_of_time_ = false;
  bool waits_for_runs_ = false;
  ScopedTimer last_call_;
  ScopedTimer kill_;
};

}  // namespace perdure
