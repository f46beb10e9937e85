#pragma once

#include <cstdint>
#include <string_view>

#include "engine/dag/definition.hpp"

namespace perdure {

// Whether the API limits the tokens of an answer by this setting.
constexpr bool is_output_cap(ModelApi api, std::string_view setting) {
  if (api == ModelApi::kOpenAiResponses) return setting == "max_output_tokens";
  return setting == "max_tokens" || (api == ModelApi::kOpenAiChat && setting == "max_completion_tokens");
}

// Anthropic's API demands a limit, so this one is sent unless the file gives another.
inline constexpr std::uint64_t kAnthropicOutputCap = 16'384;

}  // namespace perdure
