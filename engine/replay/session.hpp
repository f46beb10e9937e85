#pragma once

// A *session* is a conversation that tasks of several runs take turns at. Each task's part is stored once, in
// its own journal, and the session is only the list of those tasks. So what a task goes on from is put
// together from the others' steps when it starts, and a run that is purged is simply missing from it.
//
// That history can differ from one attempt to the next: a run is purged, or a failed task is retried after
// others have had their turns. No fingerprint of a turn covers it, so no answer is paid for again for that
// reason.
//
//   A task that     Leaves in the session
//   succeeded       its prompt and its turns, and a note of effects that those do not show
//   had an answer   its prompt, and a note that it did not finish, with its effects
//   had none        only such a note, if it has effects. Its prompt may be what a guardrail refused
//   has moved on    the same, of the effects from before a clear gave it another key

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/content/compaction.hpp"
#include "engine/replay/keys.hpp"

namespace perdure {

// A call of an earlier task that acted or may have.
struct SessionEffect {
  CallIdentity identity;
  KeyedCall call;
  std::size_t turn = 0;  // In the whole session.
};

struct SessionHistory {
  MessageContent opening;  // What the user said first.
  std::vector<Turn> turns;
  // The latest that was made of just these turns, and the summary that goes with it.
  std::optional<Compaction> compaction;
  std::string summary;
  std::vector<SessionEffect> effects;
  std::multimap<std::string, std::size_t> effects_by_arguments;
  std::vector<std::size_t> effects_in_doubt;
  std::string digest;  // Empty without turns.

  // Adds the part of the next task, which `task` names.
  void add(const CallOrigin& task, const StepLog& log, const StepSpan& span, bool has_succeeded);
  // The latest call of this tool with equal arguments, or else one whose outcome nobody knows. Null if none.
  const SessionEffect* precedent_of(const Dag& dag, const CallIdentity& call) const;
};

// Whether the call was first made, or last sent, in those steps.
bool is_made_in(const StepLog& log, const LedgerEntry& entry, const StepSpan& span);

// The part of a compaction's fingerprint that ties it to the history that it was made of.
FingerprintPart part_for_history(const std::string& digest);

// The task's prompt with its attachments, which must all have been read.
MessageContent prompt_with_attachments(const StepLog& log);

// The rendered `session` of a task that has one.
Result<std::string> session_key_of(const Run& run, const Task& task);
const Template* session_template_of(const Task& task);

}  // namespace perdure
