#pragma once

// A task's own process must get a step's true result on replay, and the journal has only the masked one. To
// fill each marker from the environment would not do: the variable may have been rotated, the value may have
// been spelt otherwise, and a marker that a stranger wrote would fetch a secret. So a marker carries a seal,
// a digest of the whole true text, and the text is restored only if it comes out with that digest.

#include <optional>
#include <string>
#include <string_view>

#include "operators/environment.hpp"

namespace perdure {

// A digest lets its reader test guesses, so text with a shorter secret gets no seal.
inline constexpr std::size_t kShortestSealedSecret = 16;

// The masked text, with a seal if unseal_text() can restore it. A seal is good only with its `salt`.
std::string seal_text(std::string masked, std::string_view original, std::string_view salt,
                      const Environment::Variables& variables);

std::optional<std::string> unseal_text(std::string_view masked, std::string_view salt,
                                       const Environment::Variables& variables);

}  // namespace perdure
