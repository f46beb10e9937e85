#pragma once

// The stateless generation repeats parts of a request in HTTP headers, for gateways to route by.

#include <string>
#include <string_view>
#include <vector>

#include "engine/base/json.hpp"

namespace perdure {

// The text itself if a header can carry it unchanged, and otherwise =?base64?...?=.
std::string encode_mcp_header_value(std::string_view text);

// Mcp-Method, and for a call Mcp-Name.
void add_mcp_routing_headers(const Json& message, std::vector<std::string>& headers);

// An Mcp-Param header for each argument that the tool's inputSchema marks with x-mcp-header. The error says
// which marking is not valid, whatever the arguments.
Result<std::vector<std::string>, std::string> mcp_argument_headers(const Json& tool, const Json& arguments);

}  // namespace perdure
