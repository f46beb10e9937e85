#pragma once

#include <string>
#include <string_view>

#include "engine/calls/tool_call.hpp"
#include "operators/secrets/mask.hpp"

namespace perdure {

// The reply of a call that succeeded and whose output is a file or an attachment, with no secret in it.
ToolReply keep_output(OutputUse use, std::string bytes, const std::string& name,
                      std::string_view declared_type, const SecretMask& mask);

}  // namespace perdure
