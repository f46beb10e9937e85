#pragma once

// All that the checker knows: what reached the model and the tools, what they replied, what people asked of
// the API, and what the file said. None of it comes from the engine's own account.

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "tests/simulation/blueprint.hpp"
#include "tests/simulation/chronicle.hpp"

namespace perdure {

// A place in the order of all events, from 1.
using Moment = std::uint64_t;
inline constexpr Moment kNotYet = UINT64_MAX;

// "RUN/TASK".
using TaskName = std::string;
inline std::string_view run_of(std::string_view task) { return task.substr(0, task.find('/')); }
inline std::string_view id_of(std::string_view task) { return task.substr(task.find('/') + 1); }

// One time that the engine handed a call to a tool, or to a plain task's program.
struct Sending {
  TaskName task;
  unsigned revision = 0;
  std::string program;
  std::string arguments;  // Canonical JSON; of a plain task, its whole command.
  ToolEffect effect = ToolEffect::kRead;
  std::string idempotency_key;
  std::string subject;  // The value of its tool's `key`.
  std::string result;   // What it gives if it succeeds. Only resends share one.
  bool acted = false;
  Moment sent_at = 0;
  Moment heard_at = kNotYet;
  Heard heard = Heard::kDoubt;  // A crash can take it back.
  bool gave_error = false;      // Its receiver did, as against a timeout or a lost connection.

  bool is_under_way() const { return heard_at == kNotYet; }
  bool succeeded() const { return !is_under_way() && heard == Heard::kSuccess; }
  bool failed_without_proof() const { return heard == Heard::kFailure || heard == Heard::kObjection; }
  bool is_plain() const { return program == stem_of(id_of(task)); }
};

struct WantedCall {
  std::string program;    // Or an inner agent.
  std::string arguments;  // Canonical JSON.
  bool is_effect = false;
  bool is_malformed = false;
  bool is_duplicate = false;         // Of an earlier call of its answer, so that it must not run.
  std::string inner;                 // The conversation that it opens.
  std::set<std::string> left_overs;  // The arguments of the tool's calls that were left over by then.
};

// One answer that the model gave, or one step of a script.
struct Utterance {
  TaskName task;
  std::string conversation;       // The first word of its prompt.
  std::size_t turn = 0;           // From 0.
  std::string setting;            // The instructions, tools and prompt that it answered.
  std::vector<std::string> told;  // The results of the turn before.
  std::string text;               // No two answers have the same.
  std::vector<WantedCall> calls;
  bool is_invalid = false;  // A final answer that does not fit its schema.
  Moment given_at = 0;
  bool is_current = true;  // Until the model is asked for it, or for something before it, again.
};

// A call, and the answer that it is in.
struct AnswerCall {
  const Utterance* answer = nullptr;
  const WantedCall* call = nullptr;
};

enum class Verb : std::uint8_t {
  kStart,
  kResume,
  kRetry,
  kClear,
  kMark,
  kCancel,
  kApprove,
  kReject,
  kResolve
};

// A request that may change a run. Until it is refused it permits what it asks for, since its effects can be
// seen before its reply, and it may have been carried out even if its reply was lost. It binds once accepted.
struct Instruction {
  Verb verb = Verb::kStart;
  std::string run;
  std::string task;  // Empty for the whole run.

  bool upstream = false;
  bool downstream = false;
  std::optional<std::set<std::string>> kept_answers;  // With `from_step`: the texts of the steps before it.
  std::optional<std::string> repeats;                 // A program; empty for all.
  std::string state;                                  // Of a mark.

  Json interrupt;               // As the API showed it.
  std::string edited;           // The arguments that an approval puts in place, as canonical JSON.
  std::string idempotency_key;  // Of the call that is resolved.
  bool ran = false;

  unsigned revision = 0;  // Of the file when it was sent.
  Moment sent_at = 0;
  Moment closed_at = kNotYet;  // By its reply or a crash.
  bool accepted = false;
  bool refused = false;

  bool reopens() const { return verb == Verb::kRetry || verb == Verb::kClear; }
  bool is_admin_command() const { return reopens() || verb == Verb::kMark; }
  // Whether it may have been carried out after that moment.
  bool may_follow(Moment moment) const { return !refused && closed_at > moment; }
  // Whether the task may be among those that it takes.
  bool takes(std::string_view name) const;
  // The task that it answers an interrupt of.
  bool answers(std::string_view name) const { return !refused && run == run_of(name) && task == id_of(name); }
};

struct Evidence {
  explicit Evidence(Chronicle& account) : chronicle(account) {}

  Moment tick() { return ++now; }
  const Blueprint& file() const { return revisions.back(); }
  // The answers of a conversation that are current, in order.
  std::vector<Utterance*> current_answers(std::string_view conversation);
  // Where the task's current answers ask for the call, oldest first.
  std::vector<AnswerCall> answer_calls_for(const TaskName& task, std::string_view program,
                                           std::string_view arguments) const;
  bool is_said_to_have_run(const Sending& call) const;
  // Replies that were handed to the engine and had not reached the disk are lost with it.
  void take_crash();
  // The engine or a task's process has died, so a call may be on record that never left.
  void note_cutoff();
  bool is_external(std::string_view task) const;
  bool runs_script(std::string_view task) const {
    return is_external(task) && !file().task(id_of(task))->agent;
  }

  Chronicle& chronicle;
  Moment now = 0;
  Moment saved = 0;      // What the engine had heard by then is on disk.
  Moment announced = 0;  // What it had decided by then has also been done.
  bool write_failed = false;
  Moment first_cutoff = kNotYet;
  Moment last_cutoff = 0;

  std::deque<Blueprint> revisions;
  std::deque<Sending> sendings;
  std::deque<Utterance> utterances;
  std::deque<Instruction> instructions;
  std::set<TaskName> finished_scripts;  // The tasks whose script has ever got to its end.
};

inline bool mentions(std::string_view text, std::string_view word) { return text.find(word) != text.npos; }

}  // namespace perdure
