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

struct Usage {
  std::uint64_t model_calls = 0;  // Answers that were paid for, usable or not.
  std::uint64_t input_tokens = 0;
  std::uint64_t output_tokens = 0;

  Usage& operator+=(const Usage& other) {
    model_calls += other.model_calls;
    input_tokens += other.input_tokens;
    output_tokens += other.output_tokens;
    return *this;
  }
  bool operator==(const Usage&) const = default;
};

struct RequestedCall {
  std::string id;  // The provider's, or a stable one made up where it is missing or repeated.
  std::string name;
  std::string arguments;  // As the model wrote them, so perhaps not JSON. "{}" if it wrote none.
};

// A complete answer. With no calls it is final.
struct Answer {
  std::string text;
  std::vector<RequestedCall> calls;
  // Whatever else the provider must get back with this turn, in a form that its codec chooses. Null if
  // nothing. It does not repeat the text or the calls.
  Json echo;
};

struct ToolResult {
  std::string content;
  bool is_error = false;
};

// An answer, and the results of its calls in the order that it asked for them.
struct Turn {
  std::shared_ptr<const Answer> answer;
  std::vector<std::shared_ptr<const ToolResult>> results;
};

struct ToolOffer {
  std::string name;
  std::string description;
  Json parameters;
};

// One agent's conversation. Only `turns` changes, by growing, and never while a call is under way.
struct Transcript {
  std::shared_ptr<const Dag> dag;
  const ModelDef* model = nullptr;  // In `dag`.
  std::string model_name;
  std::optional<Pieces> base_url;
  std::vector<NamedPieces> headers;
  JsonObject settings;
  std::vector<Answer> script;  // The rendered answers of a `scripted` model.
  std::string instructions;
  std::vector<ToolOffer> tools;
  std::string prompt;
  std::vector<Turn> turns;
  // The provider's codec keeps the turns it has encoded here, so that it encodes each of them once.
  mutable std::any encoded;
};

// Asks for the next answer.
struct ModelCall {
  std::shared_ptr<const Transcript> transcript;
};

// All its text is valid UTF-8 with secrets masked. A truncated or refused answer is a Failure with usage.
struct ModelReply {
  std::variant<Answer, Failure> outcome;
  Usage usage;
};

}  // namespace perdure
