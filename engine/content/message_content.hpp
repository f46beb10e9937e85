#pragma once

// What a prompt, a user's message or a tool's result says. It is a list of parts, so that code which stores,
// hashes or sends one must say what it does with each kind of part. Text is the only kind.

#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace perdure {

struct TextPart {
  std::string text;
};

class MessageContent {
 public:
  using Part = std::variant<TextPart>;

  MessageContent() = default;
  MessageContent(std::string text) { append(std::move(text)); }
  MessageContent(const char* text) : MessageContent(std::string(text)) {}

  // Text that follows text joins its part, so no two parts in a row are text and none is empty.
  void append(std::string text);

  bool empty() const { return parts_.empty(); }
  const std::string& text() const;
  // Appends the JSON that stands for it in records and fingerprints. For text that is a string.
  void append_json_to(std::string& out) const;
  // For a line that people read. Only an argument of this type finds it, so it does not compete for strings.
  friend std::string abbreviate(const MessageContent& content, std::size_t bytes) {
    return content.excerpt(bytes);
  }

 private:
  std::string excerpt(std::size_t bytes) const;

  std::vector<Part> parts_;
};

}  // namespace perdure
