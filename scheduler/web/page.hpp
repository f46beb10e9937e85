#pragma once

#include <optional>

#include "scheduler/http/message.hpp"

namespace perdure {

// False in a build with PERDURE_WEB off.
bool has_page();
// One of the page's files, if that is what is asked for. They hold no data, so they need no token.
std::optional<ApiResponse> page_response(const ApiRequest& request);

}  // namespace perdure
