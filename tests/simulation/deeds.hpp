#pragma once

// What the evidence says of the calls that are not reads, and of the approvals that people gave them.

#include "tests/simulation/evidence.hpp"

namespace perdure {

// All the sends under one idempotency key. Two deeds of a task with equal arguments are one effect twice.
struct Deed {
  const Sending* first = nullptr;
  const Sending* last = nullptr;
  bool acted = false;
  bool is_confirmed = false;  // The engine knows that it succeeded.
  bool is_unsettled = false;  // It is under way, or in doubt.
  bool has_failed = false;    // Some send of it did, without proof.

  // It acted, or nothing proves that it did not.
  bool counts() const { return acted || is_unsettled || has_failed; }
  // An equal call can take its result, or send it again.
  bool can_stand_in() const { return is_confirmed || is_unsettled || (acted && !has_failed); }
};
using Deeds = std::map<std::string_view, Deed>;

Deeds deeds_of(const Evidence& evidence, std::string_view program);

// Whether the engine must take it that the call may have acted, and nobody has said.
bool is_in_doubt(const Evidence& evidence, const Sending& call);
// Whether --repeat-effects may have named it.
bool may_be_permitted_again(const Evidence& evidence, const Sending& call);
// Whether a person may have withdrawn the call's step, so that its result or error no longer replays.
bool may_have_been_cleared(const Evidence& evidence, const Sending& call);

bool needs_approval(const ToolPlan& tool, const Json& arguments);
// Whether the call's tool asks for an approval of it, in that revision of the file.
bool needs_approval(const Evidence& evidence, unsigned revision, const Sending& call);
bool approves(const Instruction& approval, const TaskName& task, std::string_view program);
// How many steps equal to the call its script has lost, if a person has approved such a call. The script
// asked for a second call while it still had both steps, and that request outlasts the edit.
std::size_t approved_lost_twins(const Evidence& evidence, const Sending& call);
// Both as canonical JSON.
std::string shown_arguments(const Instruction& approval);
std::string approved_arguments(const Instruction& approval);

std::string call_name(const Sending& call);

}  // namespace perdure
