#include "engine/content/message_content.hpp"

#include "engine/base/json.hpp"
#include "engine/base/text.hpp"

namespace perdure {

void MessageContent::append(std::string text) {
  if (text.empty()) return;
  if (TextPart* last = parts_.empty() ? nullptr : std::get_if<TextPart>(&parts_.back())) {
    last->text += text;
  } else {
    parts_.emplace_back(TextPart{std::move(text)});
  }
}

const std::string& MessageContent::text() const {
  static const std::string none;
  if (parts_.empty()) return none;
  return std::visit([](const TextPart& part) -> const std::string& { return part.text; }, parts_.front());
}

void MessageContent::append_json_to(std::string& out) const { append_json_string(out, text()); }

std::string MessageContent::excerpt(std::size_t bytes) const { return abbreviate(text(), bytes); }

}  // namespace perdure
