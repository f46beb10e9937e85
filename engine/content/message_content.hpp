#pragma once

// What a prompt, a user's message or a tool's result says: text, and the images and PDFs that go with it.

#include <string>
#include <utility>
#include <vector>

#include "engine/content/file.hpp"

namespace perdure {

class MessageContent {
 public:
  MessageContent() = default;
  MessageContent(std::string text, std::vector<FileRef> files = {})
      : text_(std::move(text)), files_(std::move(files)) {}
  MessageContent(const char* text) : text_(text) {}

  // After a blank line, if both have text.
  void append(const MessageContent& more);

  bool empty() const { return text_.empty() && files_.empty(); }
  const std::string& text() const { return text_; }
  const std::vector<FileRef>& files() const { return files_; }
  // What stands for it in records and fingerprints: a string, or with files {"text", "files"}.
  Json json() const;
  void append_json_to(std::string& out) const;
  // For a line that people read. Only an argument of this type finds it, so it does not compete for strings.
  friend std::string abbreviate(const MessageContent& content, std::size_t bytes) {
    return content.excerpt(bytes);
  }

 private:
  std::string excerpt(std::size_t bytes) const;

  std::string text_;
  std::vector<FileRef> files_;
};

}  // namespace perdure
