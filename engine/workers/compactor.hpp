#pragma once

// Keeps a conversation of the built-in agent within its model's window (engine/content/compaction.hpp). When
// to compact depends on what a provider counted or refused, which a replay cannot know. So each compaction is
// a step, and a turn first replays those that stand before it. A summary is a model step after its
// compaction.

#include "engine/replay/protocol.hpp"
#include "engine/workers/conversation.hpp"

namespace perdure {

// It lasts for one input.
class Compactor {
 public:
  Compactor(Decision& decision, Task& task, Conversation& conversation)
      : decision_(decision), task_(task), conversation_(conversation) {}

  // Whether the next request would leave too little of `max_tokens` for its answer.
  bool is_nearly_full() const;
  // Learns from an answer how many tokens its request had.
  void note_answer(const Step& step) const;

  // Starts from the session's latest compaction, so that its summary is not paid for again.
  void go_on_from(const SessionHistory& history) const;

  // Each returns whether it has taken a compaction. That holds at once, unless it leaves a PendingSummary.
  Result<bool> replay_next() const;
  Result<bool> compact(CompactionCause cause) const;  // Not if that would save too little.

  // The next step of this turn's compactions, which is the summary's while one is pending.
  StepPath next_path() const;
  Fingerprint summary_fingerprint() const;
  // For a request that was too long, or whose answer was. Returns false if it is not to be tried again.
  Result<bool> shorten_summary(bool was_paid_for) const;
  void take_summary(const Answer& answer) const;

 private:
  std::size_t estimated_tokens(std::size_t bytes) const;
  // `fixed` is the part of the request that cannot be cut.
  std::size_t room_for(CompactionCause cause, std::size_t bytes, std::size_t fixed) const;
  bool is_worth_it(CompactionCause cause, std::size_t before, std::size_t after) const;
  Fingerprint fingerprint() const;
  Admission begin(bool only_replays) const;
  Compacted& whole() const;
  Result<bool> take(Compaction compaction) const;
  Result<bool> open_summary(Compaction compaction, unsigned halvings) const;
  void apply(Compaction compaction) const;

  Decision& decision_;
  Task& task_;
  Conversation& conversation_;
};

// What a model has said of the turns, without its reasoning. Empty if that is nothing, or it went on with the
// work.
std::string summary_in(const Answer& answer);

}  // namespace perdure
