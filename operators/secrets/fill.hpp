#pragma once

#include <string>

#include "engine/base/result.hpp"
#include "engine/calls/target.hpp"
#include "operators/environment.hpp"

namespace perdure {

// The text with the values of its secrets. One that is unset or empty is errors::kMissingSecret.
Result<std::string> fill_secrets(const Pieces& pieces, const Environment::Variables& variables);

// "Name: value". A secret that would end the line is errors::kConfiguration.
Result<std::string> fill_header(const NamedPieces& header, const Environment::Variables& variables);

}  // namespace perdure
