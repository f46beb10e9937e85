#pragma once

// The replies of calls whose bytes are not simply text. Each takes all the bytes of a call that succeeded.

#include <string>
#include <string_view>

#include "engine/calls/tool_call.hpp"

namespace perdure {

// `output: file`. The output is the JSON that names the file. `declared_type` is a Content-Type, or "".
ToolReply reply_with_file(std::string bytes, std::string name, std::string_view declared_type);
// In its place if the bytes hold a secret. They can be neither masked nor stored, but the call has acted.
ToolReply reply_without_file();
// An errors::kMaskedSecret for the output of that.
Result<void> check_has_file(std::string_view output);

// An image or a PDF is a file. Text is the output, and is not masked yet. All else is a failure.
ToolReply reply_with_attachment(std::string bytes, std::string name);

// What a reply says to a model: its output, and those of its files that a model can take.
MessageContent take_content(ToolReply& reply);

}  // namespace perdure
