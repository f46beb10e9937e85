#include "engine/content/file.hpp"

#include <fmt/core.h>

#include "engine/base/digest.hpp"

namespace perdure {

std::string_view type_for_models(std::string_view bytes) {
  if (bytes.starts_with("%PDF-")) return "application/pdf";
  if (bytes.starts_with("\x89PNG\r\n\x1a\n")) return "image/png";
  if (bytes.starts_with("\xFF\xD8\xFF")) return "image/jpeg";
  if (bytes.starts_with("GIF87a") || bytes.starts_with("GIF89a")) return "image/gif";
  if (bytes.size() >= 12 && bytes.starts_with("RIFF") && bytes.substr(8, 4) == "WEBP") return "image/webp";
  return {};
}

NewFile make_file(std::string bytes, std::string name, std::string_view type) {
  FileRef ref{to_hex(sha256({bytes})), bytes.size(), std::string(type), std::move(name)};
  return {std::move(ref), std::make_shared<const std::string>(std::move(bytes))};
}

Json json_of_file(const FileRef& file) {
  return JsonObject{{"sha256", file.sha256}, {"size", file.size}, {"type", file.type}, {"name", file.name}};
}

std::optional<FileRef> file_in(const Json& value) {
  const Json* size = json_member(value, "size");
  if (size == nullptr || !is_sha256(json_text(value, "sha256"))) return std::nullopt;
  boost::json::error_code ignored;
  FileRef file{std::string(json_text(value, "sha256")), size->to_number<std::uint64_t>(ignored),
               std::string(json_text(value, "type")), std::string(json_text(value, "name"))};
  return json_of_file(file) == value ? std::optional(std::move(file)) : std::nullopt;
}

bool is_sha256(std::string_view text) {
  return text.size() == 2 * Digest().size() &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string describe(const FileRef& file) {
  return fmt::format("{} ({}, {} bytes)", file.name, file.type, file.size);
}

}  // namespace perdure
