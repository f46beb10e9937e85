#pragma once

// A call can look new and still repeat an effect: a model forgets what it did, tries again after an error, or
// words a call differently after a clear. Only a person can tell that from a second call that is wanted. So a
// call with a *precedent* needs approval, and the request shows the precedent. The first of these counts:
//
//   The earlier call                                                      Counts for
//   has the same key, and other arguments or no success (keys.hpp)        any call with a key
//   has equal arguments, and acted or may have                            a model's call (*)
//   is left over, and this may be a changed form of it (matching.hpp)     any call
//   is of the same tool, and broke off just before                        a model's call (*)
//   is of its session, and has equal arguments or an unknown outcome       a model's call (*)
//   is of an instance whose item has left a list with no `for_each_key`   any call without a key
//
//   (*) Unless its tool says `repeat: allow`.
//
// A call *broke off* if it ended with an exit code or an exception. A 409 or `isError` is an objection
// instead, after which only equal arguments have a precedent.
//
// For a call with a key, a left-over call comes before one with equal arguments. A read has no precedent. A
// call that resends one in doubt has only the first kind. A call with a repeat permit is nobody's precedent.

#include <optional>
#include <string>

#include "engine/replay/keys.hpp"

namespace perdure {

struct Precedent {
  std::string reason;
  std::optional<EarlierCall> call;
  // Set for the first two kinds and for a session's, which can come about after a person has approved. An
  // approval covers the call only if it showed this one, and came after it was last sent.
  std::optional<CallOrigin> origin;
  std::optional<Timestamp> sent_at;
  bool is_left_over = false;
};

Precedent precedent_of_key(const KeyedCall& earlier, const StepBegan& call);

// The other kinds, for a tool's step.
std::optional<Precedent> find_precedent(const Run& run, const Task& task, const StepBegan& call,
                                        bool may_repeat);

}  // namespace perdure
