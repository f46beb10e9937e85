#pragma once

#include <any>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/calls/failure.hpp"
#include "engine/calls/target.hpp"
#include "engine/dag/definition.hpp"

namespace perdure {

struct ToolOffer {
  std::string name;
  std::string description;
  Json parameters;
};

// A request that a task's own process has written, and the gateway passes on.
struct RelayedRequest {
  ModelDef model;  // The task's, but with the API and the price that the request has.
  JsonObject body;
};

// The provider's refusal of such a request, which its client gets as it is.
struct RelayTrouble {
  int status = 0;
  std::string body;
};

// One agent's conversation. It changes only by a new turn, a message or a compaction, and never while a call
// is under way.
struct Transcript {
  std::shared_ptr<const Dag> dag;
  const ModelDef* model = nullptr;  // In `dag`, or in `relayed`.
  std::string model_name;
  std::optional<Pieces> base_url;
  std::vector<NamedPieces> headers;
  JsonObject settings;
  std::vector<Answer> script;  // The rendered answers of a `scripted` model.
  std::string instructions;
  std::vector<ToolOffer> tools;
  const Json* output_schema = nullptr;  // In `dag`.
  MessageContent prompt;
  std::vector<Turn> turns;
  std::size_t summarized_turns = 0;  // They came before `turns`, and the prompt tells of them.
  std::size_t session_turns = 0;     // Of those and of `turns`, the first ones, which other tasks took.
  bool asks_for_summary = false;     // Of another conversation, whose settings may not all suit that.
  // If set, it is sent in place of a conversation, and the answer's `provider_state` is the body of the
  // reply.
  std::shared_ptr<const RelayedRequest> relayed;
  // The provider's codec keeps the turns it has encoded here, so that it encodes each of them once.
  mutable std::any encoded;
  // The files that it names, in base64 by their hashes, which the runtime reads before a request. Null for
  // one that has been purged.
  mutable ByName<std::shared_ptr<const std::string>> files;

  // How many answers it has had in this task.
  std::size_t own_turns() const { return summarized_turns + turns.size() - session_turns; }
  // Calls `visit` with the prompt, and with each result and message of the turns.
  template <class Visit>
  void each_content(const Visit& visit) const {
    visit(prompt);
    for (const Turn& turn : turns) {
      for (const auto& result : turn.results) visit(result->content);
      visit(turn.follow_up);
    }
  }
};

// The instructions, and what the output schema adds to them.
std::string system_prompt(const Transcript& transcript);

// All its text is valid UTF-8 with secrets masked. A truncated or refused answer is a Failure with usage.
struct ModelReply {
  std::variant<Answer, Failure> outcome;
  Usage usage;  // Of all its tries.
  std::shared_ptr<const RelayTrouble> trouble;
  bool is_uncounted = false;  // The provider may bill the last try for more than it has told.
};

// A piece of an answer that is still being written, masked. Of a relayed request it is whole events.
struct TextDelta {
  std::string text;
  bool resets = false;  // The try has failed, so the pieces before are void.
};

// Asks for the next answer.
struct ModelCall {
  std::shared_ptr<const Transcript> transcript;
  bool shows_text = false;   // People may see its text before it is whole.
  std::uint64_t client = 0;  // Of a relayed request: the id of the request that waits for the answer.

  // The runtime sets these two.
  std::function<void(TextDelta)> on_text;
  // Each try counts toward budgets and rates. So a second one waits for `go`, which may refuse it.
  using Go = std::function<void(std::optional<Failure> refusal)>;
  std::function<void(const ModelReply& so_far, bool was_sent, Go go)> before_retry;
};

}  // namespace perdure
