#pragma once

#include <string>

#include "engine/calls/tool_call.hpp"

namespace perdure {

// Reads an attachment from the disk, so it belongs beside the loop. Errors are errors::kAttachment.
Result<std::string> read_attached_file(const FileSource& source);

}  // namespace perdure
