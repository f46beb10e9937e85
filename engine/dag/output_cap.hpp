#pragma once

#include <cstdint>

#include "engine/base/names.hpp"

namespace perdure {

// The settings with which the providers' APIs limit the tokens of an answer.
inline constexpr auto kOutputCapSettings = names("max_tokens", "max_completion_tokens", "max_output_tokens");

// Anthropic's API demands a limit, so this one is sent unless the file gives another.
inline constexpr std::uint64_t kAnthropicOutputCap = 16'384;

}  // namespace perdure
