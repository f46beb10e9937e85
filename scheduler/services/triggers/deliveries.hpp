#pragma once

// The list of recent events and what became of each. It is there for people, and decides nothing. A purge
// leaves it alone, so the row of an event that reached a run holds nothing of that event's content.

#include <functional>
#include <string>
#include <vector>

#include "scheduler/runtime/runtime.hpp"
#include "scheduler/services/triggers/rate_limit.hpp"

namespace perdure {

inline constexpr Duration kDeliveriesKeptFor = std::chrono::days(7);

enum class DeliveryState : std::uint8_t {
  kStarted,
  kSignalled,
  kHeld,
  kFiltered,
  kDuplicate,
  kFailed,    // It is genuine, and cannot be used as it is.
  kDeferred,  // It is genuine, and must be sent again.
  kRefused,   // Nothing shows that it is genuine.
  kDropped,
};
constexpr auto names_of(DeliveryState) {
  return names("started", "signalled", "held", "filtered", "duplicate", "failed", "deferred", "refused",
               "dropped");
}

struct DeliveryOutcome {
  DeliveryState state = DeliveryState::kStarted;
  std::string run_id;
  Error reason;  // Its type is what a sender is refused with, if it is.
};

class Deliveries {
 public:
  explicit Deliveries(Runtime& runtime) : runtime_(runtime) {}

  // Hears of those that fail.
  void report_to(std::function<void(const Error&)> on_error) { on_error_ = std::move(on_error); }

  // With the commit of the present job. Returns the row's name. Anyone can cause a refusal, and whoever has
  // captured a request can repeat it, so of the events that change nothing only some are listed.
  std::string add(const std::string& dag, const std::string& trigger, std::string_view id,
                  const DeliveryOutcome& outcome);
  // For one that was held.
  void amend(const std::string& row, const DeliveryOutcome& outcome);

 private:
  Runtime& runtime_;
  std::function<void(const Error&)> on_error_;
  ByName<RateLimit> limits_;  // By DAG, trigger and state.
  Timestamp last_;
};

struct DeliveryPage {
  JsonArray deliveries;  // Newest first, as the API shows them.
  std::string next;      // The cursor of the next page, or empty.
};
// It waits for the store.
Result<DeliveryPage> read_deliveries(const Store& store, const std::vector<std::string>& dags,
                                     const std::string& cursor, std::size_t limit);

}  // namespace perdure
