#pragma once

#include <string_view>

namespace perdure {

// The bytes of docs/openapi.json, which cmake/embed.cmake builds in.
std::string_view openapi_document();

}  // namespace perdure
