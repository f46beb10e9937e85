#pragma once

// Only the provider can count a request's tokens, and it does so too late for a limit that must hold.

#include <cstdint>
#include <optional>

#include "engine/calls/model_call.hpp"

namespace perdure {

// The text of a conversation's instructions, tools and prompt, and that with its turns.
std::size_t opening_bytes(const Transcript& transcript);
std::size_t request_bytes(const Transcript& transcript);

struct RequestSize {
  // No tokenizer makes more than a token of each byte. For a file it is a generous figure, and no bound.
  std::uint64_t most_input = 0;
  std::uint64_t likely_input = 0;
  std::optional<std::uint64_t> most_output;
};
RequestSize size_of_request(const Transcript& transcript);

// The limit on an answer's tokens that a request's settings give.
std::optional<std::uint64_t> output_cap_in(const JsonObject& settings, ModelApi api);

}  // namespace perdure
