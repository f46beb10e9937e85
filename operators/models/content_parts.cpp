#include "operators/models/content_parts.hpp"

#include <fmt/core.h>

#include "engine/base/text.hpp"

namespace perdure {

JsonArray content_parts(const Transcript& transcript, const MessageContent& content,
                        const PartFormat& format) {
  const auto text_part = [&](std::string_view text) {
    return JsonObject{{"type", format.text_type}, {"text", text}};
  };
  JsonArray parts;
  for (const FileRef& file : content.files()) {
    const std::shared_ptr<const std::string>& base64 = transcript.files.at(file.sha256);
    parts.emplace_back(base64 ? format.file(file, *base64)
                              : text_part(fmt::format("[The file {} has been erased.]", describe(file))));
  }
  if (!trim(content.text()).empty()) parts.emplace_back(text_part(content.text()));
  return parts;
}

Json text_or_parts(const Transcript& transcript, const MessageContent& content, const PartFormat& format) {
  return content.files().empty() ? Json(content.text()) : Json(content_parts(transcript, content, format));
}

std::string data_url(const FileRef& file, const std::string& base64) {
  return fmt::format("data:{};base64,{}", file.type, base64);
}

std::string pdf_name(const FileRef& file) {
  return file.name.ends_with(".pdf") ? file.name : file.name + ".pdf";
}

}  // namespace perdure
