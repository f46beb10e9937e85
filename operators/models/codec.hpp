#pragma once

// What differs between providers' APIs, as pure functions. They know no transport.

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/calls/model_call.hpp"
#include "operators/secrets/mask.hpp"

namespace perdure {

// A turn as one model may see it.
struct SentTurn {
  const std::string& text;
  std::vector<RequestedCall> calls;  // With ids, names and arguments that a strict server takes.
  const std::vector<std::shared_ptr<const ToolResult>>& results;
  const Json& provider_state;  // Of any shape. Null if another model gave the answer.
  const MessageContent& follow_up;
  bool paused = false;
};

// Puts a stream's events together as the body of a plain reply, so that one function reads both.
class StreamAssembler {
 public:
  virtual ~StreamAssembler() = default;

  // An event of any shape. True if it is the last.
  virtual bool take(const Json& event) = 0;
  // About how much output has come.
  virtual std::size_t bytes() const = 0;
  // Called once, also if the stream broke off.
  virtual Json finish() = 0;
};

struct ModelCodec {
  std::string_view default_url;
  std::string_view path;         // What is added to the base URL.
  std::string_view history_key;  // The request's list that grows with each turn.
  bool ends_with_done = false;   // A stream ends at `data: [DONE]`, and not at an event.

  // The first request of a conversation.
  JsonObject (*opening)(const Transcript& transcript) = nullptr;
  // What a turn adds to the history.
  JsonArray (*turn)(const Transcript& transcript, const SentTurn& turn) = nullptr;

  std::unique_ptr<StreamAssembler> (*assembler)() = nullptr;
  // What an event of a stream adds to the answer's text.
  std::string (*text_in)(const Json& event) = nullptr;
  // Whether a client could act on the event: it begins a call or a second choice, or tells of the end.
  bool (*is_decisive)(const Json& event) = nullptr;
  std::string_view reply_key;   // A member that every reply has.
  std::string_view reply_name;  // For messages.
  // Of a reply that reports no error. The answer is masked; its calls' ids may be missing or repeated.
  Result<Answer, Failure> (*answer)(const Json& body, const SecretMask& mask) = nullptr;
  // The tokens in a reply's `usage`.
  Usage (*usage)(const Json& counts) = nullptr;
};

const ModelCodec& openai_chat_codec();
const ModelCodec& openai_responses_codec();
const ModelCodec& anthropic_codec();

inline const ModelCodec& codec_of(const Transcript& transcript) {
  const ModelApi api = transcript.model->api;
  if (api == ModelApi::kAnthropic) return anthropic_codec();
  return api == ModelApi::kOpenAiResponses ? openai_responses_codec() : openai_chat_codec();
}

}  // namespace perdure
