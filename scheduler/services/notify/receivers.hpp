#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "scheduler/services/notify/outbox.hpp"

namespace perdure {

// Decides whose turn it is among the receivers that have notifications, under NotifyLimits. A receiver that
// fails is tried once after each pause, however long its queue, and those that work always have slots left.
class Receivers {
 public:
  enum class Health : std::uint8_t { kUntried, kWorking, kFailing };

  struct Receiver {
    std::string id;
    QueuePlace from;  // Nothing waits before this, so reading its queue steps over no removed places.
    std::map<QueuePlace, Health> under_way;  // With its health when each left.
    Health health = Health::kUntried;
    Timestamp paused_until;
    std::optional<Timestamp> turn;
    std::optional<QueuePlace>
        noted;  // The first since its last turn, which that turn's read may have missed.
  };

  // Its queue may hold something from this place on.
  void note(const std::string& id, const QueuePlace& place, Timestamp now);

  // When take_turn() will next return a receiver, unless that waits for a slot.
  std::optional<Timestamp> next_turn() const;
  // The caller reads the receiver's queue, and then calls one of the last three.
  Receiver* take_turn(Timestamp now);
  // A try may have failed during that read. Its end has then given the receiver its next turn.
  static bool may_begin(const Receiver& receiver, Timestamp now);
  void begin(Receiver& receiver, const QueuePlace& place, Timestamp now);
  void wait_for(Receiver& receiver, const QueuePlace& place);
  void found_empty(const Receiver& receiver);

  // Frees the slot. `pause` is absent after a success.
  void end(const std::string& id, const QueuePlace& place, std::optional<Duration> pause, Timestamp now);
  std::size_t under_way() const { return under_way_; }

 private:
  using Turns = std::set<std::pair<Timestamp, std::string>>;

  static std::size_t slots_of(const Receiver& receiver);
  Turns& turns_of(const Receiver& receiver);
  const Turns::value_type* first_turn() const;
  void give_turn(Receiver& receiver, Timestamp time);
  void drop_turn(Receiver& receiver);

  std::map<std::string, Receiver> receivers_;
  Turns turns_;
  Turns turns_of_failing_;
  std::size_t under_way_ = 0;
  std::size_t under_way_to_failing_ = 0;
};

}  // namespace perdure
