#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "operators/models/content_parts.hpp"
#include "operators/models/endpoint.hpp"
#include "operators/models/lenient_json.hpp"
#include "operators/models/openai.hpp"
#include "operators/models/openai_chat.hpp"
#include "operators/models/request_body.hpp"

namespace perdure {
namespace {

bool is_gemini(const Transcript& transcript) {
  return lowercase(transcript.model_name).find("gemini") != std::string::npos ||
         is_served_at(transcript, "generativelanguage.googleapis.com");
}

// Not its R1 models, whose other hosts refuse members that they do not know.
bool is_deepseek(const Transcript& transcript) {
  const std::string& name = transcript.model_name;
  return name.starts_with("deepseek-v") || name == "deepseek-reasoner" ||
         is_served_at(transcript, "deepseek.com");
}

JsonObject chat_message(std::string_view role, std::string_view content) {
  return {{"role", role}, {"content", content}};
}

JsonObject chat_file_part(const FileRef& file, const std::string& base64) {
  if (!file.is_pdf())
    return {{"type", "image_url"}, {"image_url", JsonObject{{"url", data_url(file, base64)}}}};
  return {{"type", "file"},
          {"file", JsonObject{{"filename", pdf_name(file)}, {"file_data", data_url(file, base64)}}}};
}

JsonObject user_message(const Transcript& transcript, const MessageContent& content) {
  return {{"role", "user"}, {"content", text_or_parts(transcript, content, {"text", chat_file_part})}};
}

JsonObject chat_opening(const Transcript& transcript) {
  JsonObject defaults;
  if (transcript.model->stream && takes_stream_options(transcript))
    defaults["stream_options"] = JsonObject{{"include_usage", true}};
  if (std::optional<JsonObject> format = openai_output_format(transcript))
    defaults["response_format"] = JsonObject{{"type", "json_schema"}, {"json_schema", *std::move(format)}};
  add_cache_key(transcript, defaults);
  JsonObject request = request_with_settings(transcript, defaults);
  for (const ToolOffer& tool : transcript.tools) {
    const JsonObject function{{"name", tool.name},
                              {"description", tool.description},
                              {"parameters", openai_tool_schema(transcript, tool)}};
    make_list(request["tools"]).push_back(JsonObject{{"type", "function"}, {"function", function}});
  }
  JsonArray& messages = request["messages"].emplace_array();
  if (const std::string system = system_prompt(transcript); !system.empty())
    messages.push_back(chat_message("system", system));
  messages.push_back(user_message(transcript, transcript.prompt));
  return request;
}

void add_kept_members(JsonObject& target, const Json* kept) {
  if (kept == nullptr || !kept->is_object()) return;
  for (const auto& member : kept->get_object()) target.emplace(member.key(), member.value());
}

Json chat_content(const SentTurn& turn) {
  JsonArray parts = list_or_empty(turn.provider_state, "parts");
  if (!parts.empty()) {
    if (!turn.text.empty()) parts.push_back(JsonObject{{"type", "text"}, {"text", turn.text}});
    return parts;
  }
  if (!turn.text.empty()) return Json(turn.text);
  return turn.calls.empty() ? Json(kEmptyAnswerText) : Json();
}

// Some providers refuse calls that come without their reasoning, as those of another model do.
void stand_in_for_reasoning(const Transcript& transcript, const SentTurn& turn, JsonObject& message) {
  if (turn.calls.empty() || json_member(turn.provider_state, "fields") != nullptr ||
      json_member(turn.provider_state, "calls") != nullptr)
    return;
  if (is_gemini(transcript)) {
    Json& extra = make_map(make_list(message["tool_calls"]).front())["extra_content"];
    make_map(make_map(extra)["google"])["thought_signature"] = "skip_thought_signature_validator";
  }
  if (is_deepseek(transcript)) message["reasoning_content"] = "";
}

JsonArray chat_turn(const Transcript& transcript, const SentTurn& turn) {
  JsonObject message{{"role", "assistant"}, {"content", chat_content(turn)}};
  for (std::size_t i = 0; i < turn.calls.size(); ++i) {
    const RequestedCall& call = turn.calls[i];
    JsonObject sent{{"id", call.id},
                    {"type", "function"},
                    {"function", JsonObject{{"name", call.name}, {"arguments", call.arguments}}}};
    add_kept_members(sent, list_or_empty(turn.provider_state, "calls").if_contains(i));
    make_list(message["tool_calls"]).push_back(std::move(sent));
  }
  add_kept_members(message, json_member(turn.provider_state, "fields"));
  stand_in_for_reasoning(transcript, turn, message);
  JsonArray messages;
  messages.push_back(std::move(message));
  for (std::size_t i = 0; i < turn.calls.size(); ++i) {
    messages.push_back(JsonObject{
        {"role", "tool"}, {"tool_call_id", turn.calls[i].id}, {"content", turn.results[i]->content.text()}});
  }
  // A tool's message takes only text here.
  MessageContent said;
  for (std::size_t i = 0; i < turn.calls.size(); ++i) {
    const std::vector<FileRef>& files = turn.results[i]->content.files();
    if (!files.empty())
      said.append(
          {fmt::format("[{} from the result of call {}]", count_of(files.size(), "file"), turn.calls[i].id),
           files});
  }
  said.append(turn.follow_up);
  if (!said.empty()) messages.push_back(user_message(transcript, said));
  return messages;
}

std::string text_in_chunk(const Json& chunk) {
  const JsonArray& choices = list_or_empty(chunk, "choices");
  if (choices.empty()) return {};
  const Json& delta = member_or_null(choices.front(), "delta");
  std::string text(json_text(delta, "content"));
  for (const Json& part : list_or_empty(delta, "content")) text += json_text(part, "text");
  return text;
}

bool is_decisive_chunk(const Json& chunk) {
  return std::ranges::any_of(list_or_empty(chunk, "choices"), [](const Json& choice) {
    const Json& delta = member_or_null(choice, "delta");
    return !json_text(choice, "finish_reason").empty() || !list_or_empty(delta, "tool_calls").empty() ||
           !member_or_null(delta, "function_call").is_null() || count_or_zero(choice, "index") > 0;
  });
}

}  // namespace

// Mistral reports usage unasked, and refuses members that it does not know.
bool takes_stream_options(const Transcript& transcript) { return !is_served_at(transcript, "mistral.ai"); }

const ModelCodec& openai_chat_codec() {
  static constexpr ModelCodec kCodec{.default_url = "https://api.openai.com/v1",
                                     .path = "/chat/completions",
                                     .history_key = "messages",
                                     .ends_with_done = true,
                                     .opening = chat_opening,
                                     .turn = chat_turn,
                                     .assembler = make_chat_assembler,
                                     .text_in = text_in_chunk,
                                     .is_decisive = is_decisive_chunk,
                                     .reply_key = "choices",
                                     .reply_name = "a chat completion",
                                     .answer = read_chat_answer,
                                     .usage = read_chat_usage};
  return kCodec;
}

}  // namespace perdure
