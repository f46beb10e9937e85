#pragma once

// A recorded step replays for as long as the same is asked at its path. Sometimes that is wrong: an answer
// turned out to be useless, or a person wants the work done anew. These are the occasions on which workers
// and commands have steps withdrawn. None of them lets an effect happen twice, since the ledger keeps the
// calls.

#include "engine/state/decision.hpp"

namespace perdure {

// The next attempt is to ask the model again. All that followed from the answer goes with it.
void withdraw_invalid_answer(Decision& decision, Task& task, StepNumber answer);
void withdraw_blocked_answer(Decision& decision, Task& task, StepNumber answer);

// The verdicts from this path on are those of guardrails that the agent no longer has.
void withdraw_removed_guardrails(Decision& decision, Task& task, StepPath first);

// An MCP server's list of tools stands until the task is cleared or takes another definition, which is what
// the fingerprint of a discovery holds.
void withdraw_stale_discoveries(Decision& decision, Task& task, const Fingerprint& current);

// An attachment is read once, and again only when the task's inputs have been rendered anew.
void withdraw_stale_attachments(Decision& decision, Task& task);

// A plain task that only reads stores no result, so its call runs again each time that the task does.
void withdraw_finished_read(Decision& decision, Task& task);

// For a person who retries or clears: every step from that number on. An earlier approval goes too if its
// call has used it, so one approval never lets a call act twice.
void clear_steps(Decision& decision, Task& task, StepNumber first);

// Nobody is to answer the task's open requests any more. The answer that led to each goes with it, so the
// model is asked again. But people's decisions outlive a retry, so an answer that has led to any stays.
void withdraw_approvals(Decision& decision, Task& task);

}  // namespace perdure
