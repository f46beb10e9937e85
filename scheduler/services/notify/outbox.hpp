#pragma once

#include <map>
#include <string>
#include <vector>

#include "scheduler/runtime/runtime.hpp"
#include "scheduler/services/notify/notification.hpp"

namespace perdure {

// Where a pending notification stands in its receiver's queue.
struct QueuePlace {
  Timestamp due;
  std::string run_id;
  std::string number;
  auto operator<=>(const QueuePlace&) const = default;
};

inline QueuePlace place_of(const Notification& notification) {
  return {notification.due, notification.run_id, notification.number};
}

// What the metadata keys of all of a run's notifications start with.
inline std::string outbox_prefix(std::string_view run_id) { return "outbox/" + std::string(run_id) + "/"; }

// In a shared store, a run's stored notifications are changed only under this lock.
inline std::string outbox_lock(std::string_view run_id) { return outbox_prefix(run_id); }

// Notifications as metadata, with a queue for each receiver. Nothing is kept in memory, so a backlog costs
// only disk. A change is committed with whatever else the current job of the loop decides.
class Outbox {
 public:
  explicit Outbox(Runtime& runtime) : runtime_(runtime) {}

  // Stores it, and queues it if it is pending. One that was delivered as written is removed.
  void put(const Notification& notification);
  void dequeue(const std::string& receiver, const QueuePlace& place);
  void remove(const Notification& notification);

 private:
  void set_queued(const std::string& receiver, const QueuePlace& place, bool queued);

  Runtime& runtime_;
};

// The rest wait for the store, so they belong beside the loop. They see only what is on disk.

// The first places from `from` on.
Result<std::vector<QueuePlace>> read_queue(const Store& store, const std::string& receiver,
                                           const QueuePlace& from, std::size_t limit);
// Nothing if it has left that place.
Result<std::optional<Notification>> read_queued(const Store& store, const std::string& receiver,
                                                const QueuePlace& place);
// Oldest first.
Result<std::vector<Notification>> read_notifications(const Store& store, const std::string& run_id,
                                                     std::size_t limit = SIZE_MAX);
// The length of each queue that is not empty.
Result<std::map<std::string, std::uint64_t>> read_backlog(const Store& store);
Result<std::uint64_t> count_pending_notifications(const Store& store);
// Sets `notifications` in a run's status, if the outbox has any of the run's.
void add_notifications(JsonObject& status, const Store& store, const std::string& run_id);

}  // namespace perdure
