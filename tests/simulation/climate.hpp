#pragma once

#include <chrono>

#include "engine/base/names.hpp"
#include "tests/simulation/dice.hpp"

namespace perdure {

// A broken promise of the store, the committer or the operators. The checker must notice each.
enum class Sabotage : std::uint8_t {
  kNone,
  kSkipsSync,        // The store loses its last commits in a crash.
  kReportsEarly,     // The committer reports a write before making it.
  kPassesBarriers,   // It lets replies overtake the writes that they tell of.
  kFlipsBit,         // A record changes on its way to the store.
  kResendsSilently,  // The transport sends again after a lost connection.
  kHidesDoubt,       // It reports a lost connection as a call that never left.
  kTrustsErrors,     // It reports every error as proof that nothing happened.
  kSwallowsReply,    // It never answers a call.
  // These are for several owners.
  kSharesHolds,  // The store lets two members have one key.
  kGrantsAllSlots,
  kHidesExpiry,  // A member takes its lease to last for ever.
};
constexpr auto names_of(Sabotage) {
  return names("none", "skips-sync", "reports-early", "passes-barriers", "flips-bit", "resends-silently",
               "hides-doubt", "trusts-errors", "swallows-reply", "shares-holds", "grants-all-slots",
               "hides-expiry");
}

// How often things go wrong, in percent. Each seed has its own, since one fault can hide what another would
// have shown. The default is calm.
struct Climate {
  unsigned fatal_commits = 0;
  unsigned tool_faults = 0;
  unsigned model_faults = 0;
  unsigned slow_calls = 0;
  unsigned whims = 0;    // Answers that differ from what the model usually says at that turn.
  unsigned repeats = 0;  // Calls in which the model repeats one that the task has made.
  Duration longest_commit{};

  static Climate drawn(Dice& dice) {
    using namespace std::chrono_literals;
    return {dice.one_of({0U, 2U, 6U, 15U}),
            dice.one_of({0U, 10U, 35U}),
            dice.one_of({0U, 5U, 20U}),
            dice.one_of({0U, 10U, 40U}),
            dice.one_of({10U, 40U, 100U}),
            dice.one_of({0U, 15U, 50U}),
            dice.one_of<Duration>({0ms, 2ms, 60ms, 3s})};
  }
};

}  // namespace perdure
