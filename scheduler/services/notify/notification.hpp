#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/calls/tool_call.hpp"
#include "scheduler/services/notify/run_event.hpp"

namespace perdure {

// The bounds of `notify`. docs/notifications.md lists them for users.
struct NotifyLimits {
  static constexpr std::size_t kAtOnce = 16;
  static constexpr std::size_t kAtOncePerReceiver = 4;  // One, until a delivery to it has succeeded.
  static constexpr std::size_t kAtOnceToFailing = 8;    // To all the receivers whose last try failed.
  static constexpr Duration kFirstDelay = std::chrono::seconds(1);
  static constexpr Duration kLongestDelay = std::chrono::minutes(10);
  static constexpr Duration kLongestRetryAfter = std::chrono::hours(1);
  // It takes both, so that a long stop does not cost a notification its tries.
  static constexpr Duration kAbandonAfter = std::chrono::days(7);
  static constexpr unsigned kAbandonAfterTries = 10;
  static constexpr std::size_t kShownPerRun = 100;
};

enum class NotificationState : std::uint8_t { kPending, kDelivered, kAbandoned };
constexpr auto names_of(NotificationState) { return names("pending", "delivered", "abandoned"); }

// One event for one entry of `notify`, with all that a later process needs to send it. It holds no secret.
struct Notification {
  std::string run_id;
  std::string number;  // Orders a run's notifications, and tells them apart.
  std::string id;
  std::string type;
  std::string task;
  std::string receiver;  // Equal for those that go to the same place.
  std::string dag_path;
  bool task_started_run = false;  // Then its command is confined.
  SecretNames secret_names;
  Json target;  // As the journal spells it. Null once it will not be sent again.
  Duration timeout{};
  Timestamp created_at;
  NotificationState state = NotificationState::kPending;
  unsigned tries = 0;
  Timestamp due;
  std::optional<Error> error;           // Of the last try.
  std::optional<Error> template_error;  // Then the plain event stands in for the body, or nothing is sent.
};

// One for each entry that asks for the event.
std::vector<Notification> notifications_of(const Run& run, const RunEvent& event, Timestamp now);

Result<ToolCall> call_for(const Notification& notification);
// The least that a receiver is left alone after this failure.
Duration pause_after(const Failure& failure);
// The notification as a try leaves it. `failure` is absent if it arrived.
Notification after_try(Notification notification, const std::optional<Failure>& failure, Timestamp now);

// Its run and its number are in the name of its metadata key.
Json encode_notification(const Notification& notification);
Notification decode_notification(std::string run_id, std::string number, const Json& stored);
// As `status` shows it.
JsonObject notification_view(const Notification& notification);

}  // namespace perdure
