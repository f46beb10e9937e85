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

Error damaged_outbox(std::string_view cell) {
  return {errors::kStore,
          fmt::format("the stored value {} is missing or malformed; restore the data folder from a backup",
                      cell)};
}

std::uint64_t length_in(const Json& cell) {
  boost::json::error_code absent;
  return cell.to_number<std::uint64_t>(absent);
}

}  // namespace

Result<void> Outbox::put(const Notification& notification) {
  const bool is_done_with =
      notification.state == NotificationState::kDelivered && !notification.template_error;
  PERDURE_TRY(runtime_.cells().set(outbox_prefix(notification.run_id) + notification.number,
                                   is_done_with ? Json() : encode_notification(notification)));
  if (notification.state != NotificationState::kPending) return {};
  return set_queued(notification.receiver, place_of(notification), true);
}

Result<void> Outbox::dequeue(const std::string& receiver, const QueuePlace& place) {
  return set_queued(receiver, place, false);
}

Result<void> Outbox::remove(const Notification& notification) {
  if (notification.state == NotificationState::kPending)
    PERDURE_TRY(dequeue(notification.receiver, place_of(notification)));
  return runtime_.cells().set(outbox_prefix(notification.run_id) + notification.number, nullptr);
}

Result<void> Outbox::set_queued(const std::string& receiver, const QueuePlace& place, bool queued) {
  Cells& cells = runtime_.cells();
  PERDURE_TRY(cells.set(queue_prefix(receiver) + name_of_place(place), queued ? Json(true) : Json()));
  return cells.edit(std::string(kBacklogPrefix) + receiver, [queued](const Json& before) {
    const std::uint64_t length =
        queued ? length_in(before) + 1 : std::max<std::uint64_t>(length_in(before), 1) - 1;
    return length > 0 ? Json(length) : Json();
  });
}

std::optional<HoldPtr> Outbox::hold(const std::string& run_id) const {
  if (runtime_.peers() == nullptr) return nullptr;
  HoldPtr held = runtime_.peers()->take(outbox_prefix(run_id));
  return held ? std::optional(std::move(held)) : std::nullopt;
}

Result<bool> Outbox::has(const QueuePlace& place) const {
  PERDURE_ASSIGN(const Json stored, runtime_.cells().get(outbox_prefix(place.run_id) + place.number));
  return !stored.is_null();
}

Result<std::vector<QueuePlace>> Outbox::queue(const std::string& receiver, const QueuePlace& from,
                                              std::size_t limit) const {
  const std::string prefix = queue_prefix(receiver);
  PERDURE_ASSIGN(const auto cells, runtime_.store().cells_from(prefix, name_of_place(from), limit));
  std::vector<QueuePlace> places;
  for (const auto& cell : cells) {
    const std::vector<std::string> parts = split(std::string_view(cell.first).substr(prefix.size()), ' ');
    Duration::rep due = 0;
    if (parts.size() != 3 ||
        std::from_chars(parts[0].data(), parts[0].data() + parts[0].size(), due).ec != std::errc()) {
      return damaged_outbox(cell.first);
    }
    places.push_back({Timestamp(Duration(due)), parts[1], parts[2]});
  }
  return places;
}

Result<Notification> Outbox::read(const QueuePlace& place) const {
  const std::string name = outbox_prefix(place.run_id) + place.number;
  PERDURE_ASSIGN(const Json stored, runtime_.cells().get(name));
  if (stored.is_null()) return damaged_outbox(name);
  return decode_notification(place.run_id, place.number, stored);
}

Result<std::vector<Notification>> Outbox::of_run(const std::string& run_id, std::size_t limit) const {
  PERDURE_ASSIGN(const auto cells, runtime_.cells().with_prefix(outbox_prefix(run_id), limit));
  std::vector<Notification> all;
  all.reserve(cells.size());
  for (const auto& [number, stored] : cells) all.push_back(decode_notification(run_id, number, stored));
  return all;
}

Result<std::map<std::string, std::uint64_t>> Outbox::backlog() const {
  PERDURE_ASSIGN(const auto cells, runtime_.cells().with_prefix(kBacklogPrefix));
  std::map<std::string, std::uint64_t> lengths;
  for (const auto& [receiver, length] : cells) lengths[receiver] = length_in(length);
  return lengths;
}

}  // namespace perdure
