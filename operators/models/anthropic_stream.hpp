#pragma once

#include "operators/models/codec.hpp"

namespace perdure {

std::unique_ptr<StreamAssembler> make_anthropic_assembler();

}  // namespace perdure
