#pragma once

// Carries each event out once, whichever daemon it comes to and however often. An event is known by one or
// two *marks*, rows that are named after digests of its identity and its fingerprint. In a turn for each, the
// marks are read, and then written in the commit that creates the run, sends the signal or holds the event.
// An event that fails leaves no mark, so it can come again once the cause is mended.

#include <functional>
#include <memory>

#include "scheduler/services/triggers/held_events.hpp"
#include "scheduler/services/triggers/trigger_event.hpp"

namespace perdure {

inline constexpr Duration kEventsKnownFor = std::chrono::days(30);

class TriggerIntake {
 public:
  // It must tell nobody before what has been decided is on disk.
  using Done = std::function<void(const DeliveryOutcome&)>;

  TriggerIntake(Runtime& runtime, const HostMode& mode, Executor& executor, const Timetable& timetable,
                Turns& turns, Signals& signals, Deliveries& deliveries, HeldEvents& held)
      : runtime_(runtime),
        mode_(mode),
        executor_(executor),
        timetable_(timetable),
        turns_(turns),
        signals_(signals),
        deliveries_(deliveries),
        held_(held) {}

  void take(TriggerFiring firing, Done done);

 private:
  struct Work;
  using WorkPtr = std::shared_ptr<Work>;

  // Refuses while a webhook is over its `max_per_minute`. Only new events that are genuine and wanted count,
  // so nobody but the sender can use that up.
  Result<void> count_toward_rate(const BoundTrigger& trigger);
  void take_turns(const WorkPtr& work);
  void look_up(const WorkPtr& work);
  void act(const WorkPtr& work, std::size_t held);
  void start_run(const WorkPtr& work, std::size_t held);
  void hold(const WorkPtr& work, const TriggeredRun& run, std::size_t held, std::string why);
  void refuse(const WorkPtr& work, const Error& error);
  std::string finish(const WorkPtr& work, DeliveryOutcome outcome);

  Runtime& runtime_;
  const HostMode& mode_;
  Executor& executor_;
  const Timetable& timetable_;
  Turns& turns_;
  Signals& signals_;
  Deliveries& deliveries_;
  HeldEvents& held_;
  ByName<RateLimit> rates_;
};

}  // namespace perdure
