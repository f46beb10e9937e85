#pragma once

// What a conversation is made of, and what it uses up.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/base/json.hpp"
#include "engine/base/names.hpp"
#include "engine/content/message_content.hpp"

namespace perdure {

// Billionths of the currency that the user's prices are in, so that sums are exact.
using Money = std::uint64_t;
inline constexpr double kMoneyPerUnit = 1e9;

struct Usage {
  std::uint64_t model_calls = 0;  // Answers that were paid for, usable or not.
  std::uint64_t input_tokens = 0;
  std::uint64_t output_tokens = 0;
  std::uint64_t cached_tokens = 0;       // Of the input, read from the provider's cache.
  std::uint64_t cache_write_tokens = 0;  // Of the input, written to it.
  std::uint64_t tool_calls = 0;
  Money cost = 0;

  // Sums stop at the largest number, since a provider can report any count.
  Usage& operator+=(const Usage& other);
  // What has been used since the earlier reading.
  Usage since(const Usage& earlier) const;
  std::uint64_t tokens() const;
  bool operator==(const Usage&) const = default;
};

struct RequestedCall {
  std::string id;  // The provider's, or a stable one made up where it is missing or repeated.
  std::string name;
  std::string arguments;  // As the model wrote them, so perhaps not JSON. "{}" if it wrote none.
};

// Why an answer without calls will not do as a final one.
enum class AnswerFlaw : std::uint8_t { kEmpty, kCallAsText };
constexpr auto names_of(AnswerFlaw) { return names("empty", "call_as_text"); }

// A complete answer. With no calls it is final, unless the provider only paused.
struct Answer {
  std::string text;
  std::vector<RequestedCall> calls;
  // Whatever else the provider must get back with this turn, in a form that its codec chooses. Null if
  // nothing. It does not repeat the text or the calls. Of an external step: the reply that its process gets.
  Json provider_state;
  bool paused = false;  // The model goes on when it is sent this answer back.
  // The verdict on a final answer (engine/workers/final_answer.hpp).
  std::optional<std::string> output;  // What is handed on, if not all of the text.
  std::optional<AnswerFlaw> flaw;
};

struct ToolResult {
  MessageContent content;
  bool is_error = false;
};

// An error that the engine tells a model in place of a result: {"error", "message"}, and any "output".
std::shared_ptr<const ToolResult> told_error(std::string_view error, std::string_view message,
                                             std::string_view output = {});

// What a person has said to an agent while its task was under way.
struct ToldMessage {
  std::uint32_t number = 0;  // Among its task's, from 1.
  std::string sender;
  std::string text;

  MessageContent for_model() const { return "[A message from " + sender + "]\n" + text; }
};

// An answer, and the results of its calls in the order that it asked for them.
struct Turn {
  std::shared_ptr<const Answer> answer;
  std::vector<std::shared_ptr<const ToolResult>> results;
  MessageContent follow_up;         // A user's message that comes next, if any.
  bool from_another_model = false;  // Or from before a compaction. Then its provider state is not sent.
};

}  // namespace perdure
