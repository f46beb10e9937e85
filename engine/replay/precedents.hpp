#pragma once

// A call can look new and still repeat an effect: a model forgets what it did, tries again after an error, or
// words a call differently after a clear. Only a person can tell that from a second call that is wanted. So a
// call with a precedent needs approval, and the request shows the precedent.

#include <optional>
#include <string>

#include "engine/replay/keys.hpp"

namespace perdure {

struct Precedent {
  std::string reason;
  std::optional<EarlierCall> call;
};

// The earlier call with the same key.
Precedent precedent_of_key(const KeyedCall& earlier, const StepBegan& call);

// A left-over call that this one may be a changed form of.
std::optional<Precedent> left_over_precedent(const StepLog& log, const StepBegan& call,
                                             const CallIdentity& identity);

// For a model's call: the latest equal one that acted or may have.
std::optional<Precedent> equal_precedent(const StepLog& log, const CallIdentity& call);
// That one, or else one of the same tool that has just broken off.
std::optional<Precedent> repeated_precedent(const StepLog& log, const CallIdentity& call);

// For the call of an instance whose item may be a changed form of one that has been dealt with.
std::optional<Precedent> item_precedent(const Task& task, const StepBegan& call);

}  // namespace perdure
