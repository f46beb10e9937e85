#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/calls/target.hpp"

namespace perdure {

// The value as a piece of this kind inserts it.
std::string spell_secret(std::string_view value, PieceKind kind);

// Those spellings, and the variants that common JSON and URL libraries write. Some may be equal.
std::vector<std::string> secret_spellings(std::string_view value);

}  // namespace perdure
