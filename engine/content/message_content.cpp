#include "engine/content/message_content.hpp"

#include "engine/base/text.hpp"

namespace perdure {

void MessageContent::append(const MessageContent& more) {
  if (!text_.empty() && !more.text_.empty()) text_ += "\n\n";
  text_ += more.text_;
  files_.insert(files_.end(), more.files_.begin(), more.files_.end());
}

Json MessageContent::json() const {
  if (files_.empty()) return Json(text_);
  JsonArray files;
  for (const FileRef& file : files_) files.push_back(json_of_file(file));
  return JsonObject{{"text", text_}, {"files", std::move(files)}};
}

void MessageContent::append_json_to(std::string& out) const {
  files_.empty() ? append_json_string(out, text_) : append_json(out, json());
}

std::string MessageContent::excerpt(std::size_t bytes) const { return abbreviate(text_, bytes); }

}  // namespace perdure
