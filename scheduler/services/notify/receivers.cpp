#include "scheduler/services/notify/receivers.hpp"

#include <algorithm>

namespace perdure {

void Receivers::note(const std::string& id, const QueuePlace& place, Timestamp now) {
  Receiver& receiver = receivers_.try_emplace(id, Receiver{id, place}).first->second;
  receiver.from = std::min(receiver.from, place);
  receiver.noted = std::min(receiver.noted.value_or(place), place);
  give_turn(receiver, now);
}

std::optional<Timestamp> Receivers::next_turn() const {
  const auto* first = first_turn();
  return first != nullptr ? std::optional(first->first) : std::nullopt;
}

Receivers::Receiver* Receivers::take_turn(Timestamp now) {
  const auto* first = first_turn();
  if (first == nullptr || first->first > now) return nullptr;
  Receiver& receiver = receivers_.at(first->second);
  drop_turn(receiver);
  receiver.noted.reset();
  return &receiver;
}

std::size_t Receivers::slots_of(const Receiver& receiver) {
  return receiver.health == Health::kWorking ? NotifyLimits::kAtOncePerReceiver : 1;
}

bool Receivers::may_begin(const Receiver& receiver, Timestamp now) {
  return receiver.paused_until <= now && receiver.under_way.size() < slots_of(receiver);
}

void Receivers::begin(Receiver& receiver, const QueuePlace& place, Timestamp now) {
  receiver.from = std::min(receiver.noted.value_or(place), place);
  receiver.under_way.emplace(place, receiver.health);
  ++under_way_;
  if (receiver.health == Health::kFailing) ++under_way_to_failing_;
  give_turn(receiver, now);
}

void Receivers::wait_for(Receiver& receiver, const QueuePlace& place) {
  receiver.from = std::min(receiver.noted.value_or(place), place);
  give_turn(receiver, place.due);
}

void Receivers::found_empty(const Receiver& receiver) {
  if (receiver.under_way.empty() && !receiver.turn) receivers_.erase(receivers_.find(receiver.id));
}

void Receivers::end(const std::string& id, const QueuePlace& place, std::optional<Duration> pause,
                    Timestamp now) {
  Receiver& receiver = receivers_.at(id);
  --under_way_;
  if (receiver.under_way.extract(place).mapped() == Health::kFailing) --under_way_to_failing_;
  drop_turn(receiver);
  receiver.health = pause ? Health::kFailing : Health::kWorking;
  if (pause) receiver.paused_until = std::max(receiver.paused_until, now + *pause);
  give_turn(receiver, now);
}

Receivers::Turns& Receivers::turns_of(const Receiver& receiver) {
  return receiver.health == Health::kFailing ? turns_of_failing_ : turns_;
}

const Receivers::Turns::value_type* Receivers::first_turn() const {
  if (under_way_ >= NotifyLimits::kAtOnce) return nullptr;
  const auto* first = turns_.empty() ? nullptr : &*turns_.begin();
  if (turns_of_failing_.empty() || under_way_to_failing_ >= NotifyLimits::kAtOnceToFailing) return first;
  return first != nullptr && *first < *turns_of_failing_.begin() ? first : &*turns_of_failing_.begin();
}

// It keeps an earlier turn. One that has all its slots in use gets its turn when a try ends.
void Receivers::give_turn(Receiver& receiver, Timestamp time) {
  time = std::max(time, receiver.paused_until);
  if (receiver.under_way.size() >= slots_of(receiver) || (receiver.turn && *receiver.turn <= time)) return;
  drop_turn(receiver);
  receiver.turn = time;
  turns_of(receiver).emplace(time, receiver.id);
}

void Receivers::drop_turn(Receiver& receiver) {
  if (const auto turn = std::exchange(receiver.turn, std::nullopt))
    turns_of(receiver).erase({*turn, receiver.id});
}

}  // namespace perdure
