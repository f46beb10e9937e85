#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <cstdio>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "engine/base/names.hpp"
#include "operators/event_loop.hpp"

namespace perdure {

// What the checker asserts.
enum class Guarantee : std::uint8_t {
  kOnce,          // A call that acted, or may have, is not made again.
  kKey,           // Nor, in any run, is one with its key.
  kApproval,      // What needs a person's approval has its own.
  kOrder,         // An answer's effects run in its order, and stop at one that comes to nothing.
  kReplay,        // A recorded answer or result is not asked for again without a cause.
  kResults,       // A model is told what came of its own calls.
  kDefinition,    // A task keeps its definition until it is cleared.
  kAcknowledged,  // What the API said stays true until someone changes it.
  kInterrupt,     // An interrupted task neither succeeds nor goes on.
  kStop,          // Nothing starts after a cancel or a failed write.
  kEnding,        // Runs end, stops finish and requests are answered.
  kChain,         // Hash chains verify.
  kLimit,         // Pools and max_active_runs hold, also across owners.
  // These are for the simulation of waits.
  kSignal,       // An acknowledged signal is kept or goes to one wait, in order, once for its id, for good.
  kTimeout,      // A timeout comes neither early nor in place of a signal that was in time.
  kSleep,        // A sleep ends when its time is up.
  kCallback,     // A callback takes no signal from before its request.
  kChild,        // A call has one child, which ends with its parent, and whose result it reports truly.
  kConcurrency,  // Runs of one key keep within its limit, and start in order.
  // These are for the simulation of checks and undo.
  kCheck,      // Nobody is asked about a call whose check can tell.
  kUndo,       // A run that fails is undone. An undo is of a call that acted, once, under a key of its own.
  kUndoOrder,  // Undos come latest first.
  kConsent,    // An undo leaves no effect standing, and takes none from another run, unasked.
  kLedger,     // The effects at the receiver are those that the ledgers say stand.
  kUndone,     // No call, reuse or success rests on an undone effect.
  // These are for the simulation of conversations.
  kSession,  // A session has one task at a time, which is shown the earlier ones and no other session's.
  kMemory,   // However much is left out of a request, it tells of every effect made.
  kMessage,  // An agent that succeeds has had every acknowledged message.
  kBudget,   // The provider bills no more than a budget, and the report of usage has every answer once.
};
constexpr auto names_of(Guarantee) {
  return names("once", "key", "approval", "order", "replay", "results", "definition", "acknowledged",
               "interrupt", "stop", "ending", "chain", "limit", "signal", "timeout", "sleep", "callback",
               "child", "concurrency", "check", "undo", "undo-order", "consent", "ledger", "undone",
               "session", "memory", "message", "budget");
}

struct Violation {
  Guarantee guarantee = Guarantee::kOnce;
  std::string message;
};

// How often each situation arose.
using Tallies = std::map<std::string, std::uint64_t, std::less<>>;

// The account of one seed: its trace, its tallies and its first violation.
class Chronicle {
 public:
  // The trace is written line by line, so that it survives an abort. Without a file none is made.
  Chronicle(Tallies& tallies, std::FILE* trace) : tallies_(tallies), trace_(trace) {}

  template <class... Values>
  void tell(fmt::format_string<Values...> text, Values&&... values) const {
    if (trace_ != nullptr) write(fmt::format(text, std::forward<Values>(values)...));
  }
  template <class... Values>
  void violate(Guarantee guarantee, fmt::format_string<Values...> text, Values&&... values) {
    keep({guarantee, fmt::format(text, std::forward<Values>(values)...)});
  }
  void count(std::string_view situation);

  bool is_traced() const { return trace_ != nullptr; }
  const std::optional<Violation>& violation() const { return violation_; }

  const EventLoop* clock = nullptr;

 private:
  void write(std::string_view line) const;
  void keep(Violation violation);

  Tallies& tallies_;
  std::FILE* trace_;
  std::optional<Violation> violation_;
};

}  // namespace perdure
