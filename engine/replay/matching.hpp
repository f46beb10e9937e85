#pragma once

// When steps are withdrawn, a model is asked again and may make the same calls at other paths. Their effects
// have happened, so a path is not enough to keep them from happening twice. Each new call is therefore also
// compared with the ledger, by what it would do. This file is the one definition of "the same call".
//
// Two calls are of one tool if their ids are equal, or if the earlier one's tool is no longer in the DAG and
// had this one's command or URL: then it was renamed. Calls of one tool compare like this:
//
//                     The same key, or one has none    Different keys
//   Equal arguments   equal                            changed: `key` may have been edited
//   Other arguments   changed                          unrelated
//
// A *left-over* call is one that acted or may have, and whose step was withdrawn. A new call that equals one
// takes its result, which no second call then can, or resends it if it is in doubt. One that is a changed
// form of it needs approval.

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "engine/state/ledger.hpp"

namespace perdure {

// All that is compared of a call.
struct CallIdentity {
  ToolId tool;
  std::string arguments;  // A digest.
  std::string endpoint;   // A digest, or empty.
  std::string key;
};
// The step must be a tool's.
CallIdentity identity_of(const StepBegan& call);

enum class Likeness : std::uint8_t { kUnrelated, kChanged, kEqual };
// To an earlier call of the same tool.
Likeness likeness(const CallIdentity& call, std::string_view earlier_arguments, std::string_view earlier_key);

bool is_still_defined(const Dag& dag, const ToolId& tool);

// Whether the call goes on with an earlier send that may have acted.
bool was_sent(const Ledger& ledger, const StepBegan& call);

// Looks for one call in its task's ledger. Each search returns null if it finds nothing.
class LedgerSearch {
 public:
  // The ledger and the DAG outlive this. The step must be a tool's.
  LedgerSearch(const Ledger& ledger, const Dag& dag, const StepBegan& call);

  // The oldest equal left-over call that can be reused or resent. Other calls are about to resend `taken`.
  const LedgerEntry* equal_left_over(const std::set<StepNumber>& taken) const;
  // A left-over call that is not unrelated.
  const LedgerEntry* similar_left_over() const;
  // The latest call with equal arguments that acted, may have, or is acting now, be it left over or not.
  const LedgerEntry* latest_with_equal_arguments() const;
  // A call that broke off, unless it has another key or the model has made another call of the tool since.
  const LedgerEntry* broken_off() const;

 private:
  // The oldest with this call's name and key, whatever tool took it and with whatever arguments.
  const LedgerEntry* left_over_signal() const;
  bool is_gone(const ToolId& tool) const;
  // The call's tool, and then those that were renamed to it.
  std::vector<const ToolId*> known_ids() const;

  const Ledger& ledger_;
  const Dag* dag_;  // Null unless it defines the call's tool: a plain task and an external step have none.
  CallIdentity call_;
  WaitRole role_;
};

}  // namespace perdure
