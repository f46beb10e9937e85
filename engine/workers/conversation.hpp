#pragma once

// Where the built-in agent loop stands in one agent's conversation.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/content/compaction.hpp"
#include "engine/replay/fingerprint.hpp"
#include "engine/replay/session.hpp"
#include "engine/workers/model_chain.hpp"

namespace perdure {

struct Conversation;

// What a call came to, without what the model is told of an edit.
struct CallEnd {
  std::shared_ptr<const ToolResult> result;
  bool rejected = false;
};

// Where a result belongs: one call of a conversation's current answer.
struct CallSlot {
  Conversation* conversation = nullptr;
  std::size_t index = 0;
  unsigned resends = 0;
  Duration delay{};                        // Before a resend.
  std::shared_ptr<const ToolResult> edit;  // The arguments that a person put in place of the model's.
  const OfferedTool* tool = nullptr;       // Once the call has left.

  StepPath path() const;
  void fill(CallEnd end) const;
};

// What a conversation ends with: its final answer, or the call that met its agent's `stop_when`.
struct ConversationEnd {
  CallEnd end;
  std::string tool;                // Empty for a final answer.
  std::optional<AnswerFlaw> flaw;  // That no correction mended.
};

// A compaction that holds once a model has written its summary.
struct PendingSummary {
  Compaction compaction;
  unsigned halvings = 0;  // Of its request and of the summary asked for, since a longer one failed.
  ModelChain models;
};

// The whole of a conversation whose models are shown only a part.
struct Compacted {
  MessageContent prompt;
  std::vector<Turn> turns;
  std::size_t given_turns = 0;  // That it began with.
  bool is_of_session = false;   // Then `prompt` is an earlier task's, and goes with the first turn.
  std::string reader;           // The name of the tool that reads it.
  Compaction latest;
  std::string summary;
  std::optional<PendingSummary> pending;
};

// The last request that was answered.
struct CountedRequest {
  std::size_t bytes = 0;
  std::size_t tokens = 0;
  std::size_t reasoning = 0;  // Of those tokens, at a guess. It has no bytes, and a compaction drops it.
};

struct Conversation {
  Conversation(const Toolbox& toolbox, const std::shared_ptr<Transcript>& transcript,
               const StepPath& caller_path, std::string_view session_key = {});

  const Toolbox& tools;
  const AgentDef& agent;
  ModelChain models;
  ConversationFingerprint fingerprint;
  std::string input;                 // What the user said last, which is what input guardrails judge.
  StepPath path;                     // Of the current turn.
  CallSlot caller;                   // Of an inner agent.
  StepNumber caller_step = kNoStep;  // Of an inner agent.

  const SessionHistory* session = nullptr;  // That it goes on from.
  std::uint32_t last_heard = 0;             // The number of a message.
  std::vector<ToldMessage> heard_in_turn;
  std::vector<std::pair<std::size_t, MessageContent>> heard;  // Each with the count of turns before it.

  std::unique_ptr<Compacted> compacted;
  CountedRequest counted;
  std::uint32_t compaction_steps = 0;  // Before the current turn's answer.

  bool input_passed = false;
  StepNumber answer_step = kNoStep;
  std::string answered_by;  // That step's mark of its model.
  unsigned corrections = 0;
  Turn turn;
  std::vector<CallEnd> call_ends;  // Beside turn.results.
  std::size_t missing_results = 0;
  std::vector<std::unique_ptr<Conversation>> inner;
  JsonObject stop_facts{{"turns", 0}, {"called", JsonArray()}, {"rejected", JsonArray()}};
  std::optional<ConversationEnd> ending;

  bool is_outermost() const { return path.nesting() == 0; }
  // Puts the session's turns before the prompt. It comes before the first request.
  void go_on_from(const SessionHistory& history);
  // Adds the message to the next request, unless an earlier one has it.
  void hear(const ToldMessage& message);
  // Whether a guardrail must see its answers, or what they lead to, before people do.
  bool is_guarded() const;
  PendingSummary* pending_summary() const {
    return compacted && compacted->pending ? &*compacted->pending : nullptr;
  }
  ModelChain& asked_models() { return pending_summary() != nullptr ? pending_summary()->models : models; }
  bool reads_back(const RequestedCall& call) const { return compacted && call.name == compacted->reader; }
  // Adds the current turn, whose calls all have results, to the transcript.
  void next_turn();
  // Ends the conversation if the current turn has met `stop_when`.
  Result<void> apply_stop_rule(const Scope& scope);
  // Ends the conversation with the current answer, which has no calls, unless the model is to go on or try
  // again. If nobody reads the output, a model that has called a tool need say nothing.
  void take_final_answer(bool output_is_dropped = false);
};

inline StepPath CallSlot::path() const {
  return conversation->path.call(static_cast<std::uint32_t>(index + 1));
}

}  // namespace perdure
