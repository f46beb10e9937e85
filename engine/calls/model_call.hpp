#pragma once

#include <any>
#include <cstdint>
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
  ModelDef model;  // The task's, but with the API that the request is of.
  JsonObject body;
};

// The provider's refusal of such a request, which its client gets as it is.
struct RelayTrouble {
  int status = 0;
  std::string body;
};

// One agent's conversation. It changes only by a new turn or a compaction, and never while a call is under
// way.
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
  bool asks_for_summary = false;     // Of another conversation, whose settings may not all suit that.
  // If set, it is sent in place of a conversation, and the answer's `provider_state` is the body of the
  // reply.
  std::shared_ptr<const RelayedRequest> relayed;
  // The provider's codec keeps the turns it has encoded here, so that it encodes each of them once.
  mutable std::any encoded;
};

// The instructions, and what the output schema adds to them.
std::string system_prompt(const Transcript& transcript);

// Asks for the next answer.
struct ModelCall {
  std::shared_ptr<const Transcript> transcript;
};

// All its text is valid UTF-8 with secrets masked. A truncated or refused answer is a Failure with usage.
struct ModelReply {
  std::variant<Answer, Failure> outcome;
  Usage usage;
  std::shared_ptr<const RelayTrouble> trouble;
};

}  // namespace perdure
