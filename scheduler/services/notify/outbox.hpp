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

// What the cells of all of a run's notifications start with.
inline std::string outbox_prefix(std::string_view run_id) { return "outbox/" + std::string(run_id) + "/"; }

// Notifications as cells, with a queue for each receiver. Nothing is kept in memory, so a backlog costs only
// disk. A change is committed with whatever else the current job of the loop decides.
class Outbox {
 public:
  explicit Outbox(Runtime& runtime) : runtime_(runtime) {}

  // Stores it, and queues it if it is pending. One that was delivered as written is removed.
  Result<void> put(const Notification& notification);
  Result<void> dequeue(const std::string& receiver, const QueuePlace& place);
  Result<void> remove(const Notification& notification);

  // In a shared store, a run's stored notifications are changed only under this. Absent if another process
  // has it.
  std::optional<HoldPtr> hold(const std::string& run_id) const;
  Result<bool> has(const QueuePlace& place) const;

  // The first places from `from` on. Only what is on disk is seen, so that nothing else can be sent.
  Result<std::vector<QueuePlace>> queue(const std::string& receiver, const QueuePlace& from,
                                        std::size_t limit) const;
  Result<Notification> read(const QueuePlace& place) const;
  // Oldest first.
  Result<std::vector<Notification>> of_run(const std::string& run_id, std::size_t limit = SIZE_MAX) const;
  // The length of each queue that is not empty.
  Result<std::map<std::string, std::uint64_t>> backlog() const;

 private:
  Result<void> set_queued(const std::string& receiver, const QueuePlace& place, bool queued);

  Runtime& runtime_;
};

}  // namespace perdure
