#include "engine/calls/tool_choice.hpp"

namespace perdure {

Json unforced_tool_choice(Json choice) {
  const std::string type(choice.is_string() ? std::string_view(choice.get_string())
                                            : json_text(choice, "type"));
  if (choice.is_null() || type == "auto" || type == "none") return choice;
  JsonObject* members = choice.if_object();
  if (members == nullptr) return "auto";
  if (type == "any" || type == "tool") {  // Anthropic's, which may also forbid parallel calls.
    members->erase("name");
    (*members)["type"] = "auto";
  } else if (type == "allowed_tools") {  // Chat Completions nests what the Responses API does not.
    Json* nested = members->if_contains("allowed_tools");
    (nested != nullptr && nested->is_object() ? nested->get_object() : *members)["mode"] = "auto";
  } else {
    return "auto";
  }
  return choice;
}

JsonObject settings_for_next_turn(const Transcript& transcript) {
  JsonObject settings = transcript.settings;
  if (transcript.asks_for_summary) {
    for (const std::string_view key : {"tool_choice", "parallel_tool_calls", "response_format"})
      settings.erase(key);
    for (const std::string_view key : {"text", "output_config"}) {
      if (Json* output = settings.if_contains(key); output != nullptr && output->is_object())
        output->get_object().erase("format");
    }
  }
  if (Json* choice = settings.if_contains("tool_choice"); choice != nullptr && transcript.own_turns() > 0)
    *choice = unforced_tool_choice(std::move(*choice));
  return settings;
}

}  // namespace perdure
