#pragma once

// An event whose run cannot start yet, because its DAG is paused or the queue is full, must not be lost: not
// every sender tries again. So it is acknowledged and *held*, in a stored queue for each DAG, and a job
// starts the runs in order when it can. A row is removed in the commit that creates its run.

#include <functional>
#include <optional>
#include <string>

#include "scheduler/services/catalog.hpp"
#include "scheduler/services/jobs/jobs.hpp"
#include "scheduler/services/jobs/turns.hpp"
#include "scheduler/services/triggers/deliveries.hpp"

namespace perdure {

inline constexpr std::string_view kHeldCountPrefix = "held_count/";

// The rows under it hold params, so the purge of a run that a trigger started must clear their earlier
// values.
std::string held_events_prefix(std::string_view dag);
// It waits for the store.
Result<std::size_t> count_held_events(const Store& store, std::string_view dag);

// A run that an event is to start.
struct TriggeredRun {
  std::string run_id;
  std::string actor;
  JsonObject params;
  std::optional<std::string> date;

  RunCommand command(std::shared_ptr<const Dag> dag, const HostMode& mode) const;
};

// Whether the same command may succeed later, though nobody changes anything.
bool is_passing_refusal(const Error& error);

class HeldEvents {
 public:
  HeldEvents(Runtime& runtime, const HostMode& mode, Executor& executor, Catalog& catalog,
             const Timetable& timetable, Jobs& jobs, Turns& turns, Deliveries& deliveries)
      : runtime_(runtime),
        mode_(mode),
        executor_(executor),
        catalog_(catalog),
        timetable_(timetable),
        jobs_(jobs),
        turns_(turns),
        deliveries_(deliveries) {}

  // For a daemon.
  void start();
  // With the commit of the present job. `delivery` is its row in that list. `marks` are the rows by which it
  // is known as a repeat, which go if its run cannot be made after all.
  void hold(const std::string& dag, const TriggeredRun& run, const std::string& delivery,
            const JsonArray& marks);
  // Gives up all of the DAG's for good. `done` gets their number, which is not on disk yet.
  void drop(const std::string& dag, std::function<void(Result<std::size_t>)> done);

 private:
  struct Pass;
  using PassPtr = std::shared_ptr<Pass>;

  void begin_pass(const PassPtr& pass);
  void read_some(const PassPtr& pass);
  void take_next(const PassPtr& pass);
  void settle(const PassPtr& pass, const DeliveryOutcome& outcome);
  void count(const std::string& dag, std::int64_t change);

  Runtime& runtime_;
  const HostMode& mode_;
  Executor& executor_;
  Catalog& catalog_;
  const Timetable& timetable_;
  Jobs& jobs_;
  Turns& turns_;
  Deliveries& deliveries_;
};

}  // namespace perdure
