#pragma once

#include <string>
#include <string_view>

#include "engine/base/result.hpp"
#include "scheduler/http/message.hpp"

namespace perdure {

// The request's path and query, as "/a/b?c=d".
std::string format_request_target(const ApiRequest& request);

// Fills the request's path and query. "/" has no segments, and in a query "+" is a space.
Result<void> parse_request_target(std::string_view target, ApiRequest& request);

}  // namespace perdure
