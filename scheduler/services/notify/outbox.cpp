#include "scheduler/services/notify/outbox.hpp"

#include <fmt/core.h>

#include <charconv>

#include "engine/base/text.hpp"

namespace perdure {
namespace {

constexpr std::string_view kBacklogPrefix = "backlog/";

std::string queue_prefix(std::string_view receiver) { return fmt::format("due/{}/", receiver); }

// The space sorts before all that a run id can hold, so names are in the order of their places.
std::string name_of_place(const QueuePlace& place) {
  return fmt::format("{:020} {} {}", place.due.time_since_epoch().count(), place.run_id, place.number);
}

Error damaged_outbox(std::string_view meta) {
  return {errors::kStore,
          fmt::format("the stored value {} is missing or malformed; restore the data folder from a backup",
                      meta)};
}

std::uint64_t length_in(const Json& meta) {
  boost::json::error_code absent;
  return meta.to_number<std::uint64_t>(absent);
}

}  // namespace

void Outbox::put(const Notification& notification) {
  const bool is_done_with =
      notification.state == NotificationState::kDelivered && !notification.template_error;
  runtime_.write(metadata_write(outbox_prefix(notification.run_id) + notification.number,
                                is_done_with ? Json() : encode_notification(notification)));
  if (notification.state == NotificationState::kPending)
    set_queued(notification.receiver, place_of(notification), true);
}

void Outbox::dequeue(const std::string& receiver, const QueuePlace& place) {
  set_queued(receiver, place, false);
}

void Outbox::remove(const Notification& notification) {
  if (notification.state == NotificationState::kPending)
    dequeue(notification.receiver, place_of(notification));
  runtime_.write(metadata_write(outbox_prefix(notification.run_id) + notification.number, nullptr));
}

void Outbox::set_queued(const std::string& receiver, const QueuePlace& place, bool queued) {
  runtime_.write(metadata_write(queue_prefix(receiver) + name_of_place(place), queued ? Json(true) : Json()));
  runtime_.write(metadata_edit(std::string(kBacklogPrefix) + receiver, [queued](const Json& before) {
    const std::uint64_t length =
        queued ? length_in(before) + 1 : std::max<std::uint64_t>(length_in(before), 1) - 1;
    return length > 0 ? Json(length) : Json();
  }));
}

Result<std::vector<QueuePlace>> read_queue(const Store& store, const std::string& receiver,
                                           const QueuePlace& from, std::size_t limit) {
  const std::string prefix = queue_prefix(receiver);
  PERDURE_ASSIGN(const auto metadata_rows, store.metadata_from(prefix, name_of_place(from), limit));
  std::vector<QueuePlace> places;
  for (const auto& meta : metadata_rows) {
    const std::vector<std::string> parts = split(std::string_view(meta.first).substr(prefix.size()), ' ');
    Duration::rep due = 0;
    if (parts.size() != 3 ||
        std::from_chars(parts[0].data(), parts[0].data() + parts[0].size(), due).ec != std::errc()) {
      return damaged_outbox(meta.first);
    }
    places.push_back({Timestamp(Duration(due)), parts[1], parts[2]});
  }
  return places;
}

// In this order, since a purge may remove both between the two reads.
Result<std::optional<Notification>> read_queued(const Store& store, const std::string& receiver,
                                                const QueuePlace& place) {
  const std::string name = outbox_prefix(place.run_id) + place.number;
  PERDURE_ASSIGN(const Json stored, read_metadata(store, name));
  PERDURE_ASSIGN(const auto queued, store.metadata(queue_prefix(receiver) + name_of_place(place)));
  if (!queued) return std::optional<Notification>();
  if (stored.is_null()) return damaged_outbox(name);
  return std::optional(decode_notification(place.run_id, place.number, stored));
}

Result<std::vector<Notification>> read_notifications(const Store& store, const std::string& run_id,
                                                     std::size_t limit) {
  PERDURE_ASSIGN(const auto metadata_rows, read_metadata_under(store, outbox_prefix(run_id), limit));
  std::vector<Notification> all;
  all.reserve(metadata_rows.size());
  for (const auto& [number, stored] : metadata_rows)
    all.push_back(decode_notification(run_id, number, stored));
  return all;
}

Result<std::map<std::string, std::uint64_t>> read_backlog(const Store& store) {
  PERDURE_ASSIGN(const auto metadata_rows, read_metadata_under(store, kBacklogPrefix));
  std::map<std::string, std::uint64_t> lengths;
  for (const auto& [receiver, length] : metadata_rows) lengths[receiver] = length_in(length);
  return lengths;
}

Result<std::uint64_t> count_pending_notifications(const Store& store) {
  PERDURE_ASSIGN(const auto backlog, read_backlog(store));
  std::uint64_t sum = 0;
  for (const auto& queue : backlog) sum += queue.second;
  return sum;
}

void add_notifications(JsonObject& status, const Store& store, const std::string& run_id) {
  const auto kept = read_notifications(store, run_id, NotifyLimits::kShownPerRun);
  if (!kept) {
    Json& warnings = status["warnings"];
    (warnings.is_array() ? warnings.get_array() : warnings.emplace_array())
        .emplace_back("its notifications cannot be shown: " + kept.error().message);
  }
  if (!kept || kept->empty()) return;
  JsonArray& views = status["notifications"].emplace_array();
  for (const Notification& notification : *kept) views.emplace_back(notification_view(notification));
}

}  // namespace perdure
