#pragma once

// The DAGs of a seed, which call each other and name their runs as those of tests/simulation/waits/dags.hpp
// do. Every call, check and undo is a command for the receiver:
//
//   act NAME WHO CALL CUSTOMER INPUT    INPUT is the id of an effect that the task has read, or 0
//   find KEY [ran-only]                 the check of a call or of an undo, by its idempotency key
//   revert KEY [ID]                     the undo of the call with that key, and perhaps the id in its result
//   gate                                a read that may fail

#include <set>

#include "tests/simulation/waits/dags.hpp"

namespace perdure {

inline constexpr Duration kTimeoutOfEffects = std::chrono::seconds(10);
inline constexpr unsigned kTriesOfChecks = 3;

// What a tool or a plain task declares.
struct EffectTraits {
  enum class Undo : std::uint8_t { kNone, kKeep, kSent };

  bool has_check = false;
  Undo undo = Undo::kNone;
  bool undo_has_check = false;
  bool undo_needs_approval = false;
  bool is_keyed = false;  // By the param `customer`.
  bool is_idempotent = false;
};

struct EffectsDag {
  bool undoes_on_failure = false;
  std::map<std::string, EffectTraits, std::less<>> traits;  // By the name of the tool or task.
  // What each task depends on, directly or through others.
  std::map<std::string, std::set<std::string>, std::less<>> above;
  // The calls that a plain task must have made to succeed, as CALL names them.
  std::map<std::string, std::vector<std::string>, std::less<>> calls;
};

struct EffectsDags {
  std::map<std::string, EffectsDag, std::less<>> by_id;
  WaitingDags limits;
};

EffectsDags write_dags_with_effects(const std::string& folder, Dice& dice, Chronicle& chronicle);

// The task in the file, of an instance's id or a call's name: both begin with it.
inline std::string task_in_file(std::string_view name) { return std::string(name.substr(0, 2)); }

}  // namespace perdure
