#pragma once

#include <string>
#include <string_view>

#include "engine/calls/model_call.hpp"

namespace perdure {

// How an API writes the parts of a message.
struct PartFormat {
  std::string_view text_type;
  JsonObject (*file)(const FileRef& file, const std::string& base64);
};

// The files, and then the text unless it is blank. A note stands for a file that has been purged.
JsonArray content_parts(const Transcript& transcript, const MessageContent& content,
                        const PartFormat& format);
// The same, but only the text itself if there are no files.
Json text_or_parts(const Transcript& transcript, const MessageContent& content, const PartFormat& format);

std::string data_url(const FileRef& file, const std::string& base64);
// OpenAI goes by the ending.
std::string pdf_name(const FileRef& file);

}  // namespace perdure
