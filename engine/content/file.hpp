#pragma once

// Bytes that must stay as they are, such as an image or a PDF. Records, outputs and requests that are being
// made only name them, by their hash. The store keeps them once, for as long as any run that has them does.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "engine/base/json.hpp"

namespace perdure {

struct FileRef {
  std::string sha256;  // In hexadecimal.
  std::uint64_t size = 0;
  std::string type;  // A media type.
  std::string name;
  bool operator==(const FileRef&) const = default;

  bool is_pdf() const { return type == "application/pdf"; }
};

// One that has just come.
struct NewFile {
  FileRef ref;
  std::shared_ptr<const std::string> bytes;
};

// The type of a PDF, PNG, JPEG, GIF or WebP, by its first bytes, or "". Every provider's API takes these.
std::string_view type_for_models(std::string_view bytes);
NewFile make_file(std::string bytes, std::string name, std::string_view type);

// {"sha256", "size", "type", "name"}, which is how an output holds a file.
Json json_of_file(const FileRef& file);
std::optional<FileRef> file_in(const Json& value);
bool is_sha256(std::string_view text);

// "invoice.pdf (application/pdf, 1042 bytes)".
std::string describe(const FileRef& file);

}  // namespace perdure
