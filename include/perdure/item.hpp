#pragma once

#include <string>
#include <utility>

namespace perdure::v1 {

// One entry of a conversation.
struct Item {
  enum class Kind { kUser, kAssistant, kCall, kResult, kApproval };

  Kind kind = Kind::kUser;
  std::string text;       // A message, a result's content, or an approval's note.
  std::string call_id;    // Joins a call to its result and to the approvals that it led to.
  std::string name;       // The tool, or the guardrail that asked for an approval.
  std::string arguments;  // JSON: a call's, or those that an approval put in their place.
  bool is_error = false;  // Of a result.
  bool approved = false;  // Of an approval; false if it was rejected.
  std::string by;         // Who decided.
  std::string echo;       // What the provider must get back with this answer, such as signed reasoning.

  static Item user(std::string message) { return made(Kind::kUser, std::move(message)); }
  static Item assistant(std::string message) { return made(Kind::kAssistant, std::move(message)); }
  static Item call(std::string id, std::string tool, std::string json) {
    Item item = made(Kind::kCall, {}, std::move(id));
    item.name = std::move(tool);
    item.arguments = std::move(json);
    return item;
  }
  static Item result(std::string id, std::string content, bool failed = false) {
    Item item = made(Kind::kResult, std::move(content), std::move(id));
    item.is_error = failed;
    return item;
  }

  bool operator==(const Item&) const = default;

 private:
  static Item made(Kind of_kind, std::string content, std::string id = {}) {
    Item item;
    item.kind = of_kind;
    item.text = std::move(content);
    item.call_id = std::move(id);
    return item;
  }
};

}  // namespace perdure::v1
