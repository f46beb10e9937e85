// The Responses API. An answer's provider state is {"items": the outline of its output}.

#include <algorithm>
#include <map>

#include "operators/models/answer.hpp"
#include "operators/models/content_parts.hpp"
#include "operators/models/lenient_json.hpp"
#include "operators/models/openai.hpp"
#include "operators/models/outline.hpp"
#include "operators/models/request_body.hpp"

namespace perdure {
namespace {

OutlineSlots slots_of_items(JsonArray& items) {
  OutlineSlots slots;
  for (Json& item : items) {
    if (json_text(item, "type") == "function_call") slots.calls.push_back(&item);
    if (json_text(item, "type") != "message") continue;
    Json& content = item.get_object()["content"];
    if (content.is_string()) content = JsonArray(1, JsonObject{{"type", "output_text"}, {"text", content}});
    for (Json& part : make_list(content)) {
      const std::string_view type = json_text(part, "type");
      if (type == "output_text" || type == "text") slots.texts.push_back(&part);
    }
  }
  return slots;
}

constexpr OutlineFormat kItemOutline{"items", "call_id", "arguments", true, slots_of_items};

JsonObject input_file_part(const FileRef& file, const std::string& base64) {
  if (!file.is_pdf())
    return {{"type", "input_image"}, {"detail", "auto"}, {"image_url", data_url(file, base64)}};
  return {{"type", "input_file"}, {"filename", pdf_name(file)}, {"file_data", data_url(file, base64)}};
}

Json input_content(const Transcript& transcript, const MessageContent& content) {
  return text_or_parts(transcript, content, {"input_text", input_file_part});
}

JsonObject responses_opening(const Transcript& transcript) {
  // With nothing stored at the provider, reasoning lasts from turn to turn only in its encrypted form.
  const Json encrypted = "reasoning.encrypted_content";
  JsonObject defaults{{"store", false}, {"include", JsonArray()}};
  add_cache_key(transcript, defaults);
  JsonObject request = request_with_settings(transcript, defaults);
  if (Json* include = request.if_contains("include"); include != nullptr && include->is_array()) {
    if (std::ranges::count(include->get_array(), encrypted) == 0) include->get_array().push_back(encrypted);
  }
  if (std::optional<JsonObject> format = openai_output_format(transcript)) {
    (*format)["type"] = "json_schema";
    make_map(request["text"]).emplace("format", *std::move(format));
  }
  if (const std::string system = system_prompt(transcript); !system.empty()) request["instructions"] = system;
  for (const ToolOffer& tool : transcript.tools) {
    // Strict is the default here, and makes every parameter required.
    make_list(request["tools"])
        .push_back(JsonObject{{"type", "function"},
                              {"name", tool.name},
                              {"description", tool.description},
                              {"parameters", openai_tool_schema(transcript, tool)},
                              {"strict", false}});
  }
  request["input"] =
      JsonArray(1, JsonObject{{"role", "user"}, {"content", input_content(transcript, transcript.prompt)}});
  return request;
}

JsonArray items_without_state(const SentTurn& turn) {
  JsonArray items;
  if (!turn.text.empty()) items.push_back(JsonObject{{"role", "assistant"}, {"content", turn.text}});
  for (const RequestedCall& call : turn.calls)
    fill_call_slot(items.emplace_back(JsonObject{{"type", "function_call"}}), call, kItemOutline);
  return items;
}

JsonArray responses_turn(const Transcript& transcript, const SentTurn& turn) {
  std::optional<JsonArray> kept = fill_outline(turn, kItemOutline);
  JsonArray items = kept ? *std::move(kept) : items_without_state(turn);
  // Reasoning is refused without the item that it led to.
  while (!items.empty() && json_text(items.back(), "type") == "reasoning") items.pop_back();
  for (std::size_t i = 0; i < turn.calls.size(); ++i) {
    items.push_back(JsonObject{{"type", "function_call_output"},
                               {"call_id", turn.calls[i].id},
                               {"output", input_content(transcript, turn.results[i]->content)}});
  }
  if (!turn.follow_up.empty())
    items.push_back(JsonObject{{"role", "user"}, {"content", input_content(transcript, turn.follow_up)}});
  return items;
}

Result<void, Failure> check_response_ending(const Json& body, const SecretMask& mask) {
  const std::string_view status = json_text(body, "status");
  const std::string_view reason = json_text(member_or_null(body, "incomplete_details"), "reason");
  if (reason == "max_output_tokens") return truncated_answer("max_output_tokens");
  if (reason == "content_filter") return filtered_answer();
  if (status == "failed" || status == "cancelled" || status == "queued" || status == "in_progress")
    return broken_off_answer(status);
  if (status != "completed") return answer_with_unknown_ending(reason.empty() ? status : reason, mask);
  for (const Json& item : list_or_empty(body, "output")) {
    const std::string_view type = json_text(item, "type");
    if ((type == "function_call" || type == "message") && json_text(item, "status") == "incomplete")
      return truncated_answer("max_output_tokens");
    for (const Json& part : list_or_empty(item, "content")) {
      if (json_text(part, "type") == "refusal") return refused_answer(json_text(part, "refusal"), mask);
    }
  }
  return {};
}

Result<Answer, Failure> read_response_answer(const Json& body, const SecretMask& mask) {
  PERDURE_TRY(check_response_ending(body, mask));
  if (!member_or_null(body, "output").is_array())
    return unusable_answer("the response's output is not a list");
  return answer_with_outline(list_or_empty(body, "output"), kItemOutline, mask);
}

Usage read_response_usage(const Json& counts) {
  const Json& details = member_or_null(counts, "input_tokens_details");
  return {.input_tokens = count_or_zero(counts, "input_tokens"),
          .output_tokens = count_or_zero(counts, "output_tokens"),
          .cached_tokens = count_or_zero(details, "cached_tokens"),
          .cache_write_tokens = count_or_zero(details, "cache_write_tokens")};
}

// The last event holds the whole response, but an item as it was when done is the one to send back, and some
// servers leave the last event's output empty.
class ResponsesAssembler final : public StreamAssembler {
 public:
  bool take(const Json& event) override {
    const std::string_view type = json_text(event, "type");
    delta_bytes_ += json_text(event, "delta").size();
    if (const Json& item = member_or_null(event, "item");
        type == "response.output_item.done" && item.is_object()) {
      item_bytes_ += streamed_bytes(item);
      const bool has_index = member_or_null(event, "output_index").is_number();
      items_[has_index ? count_or_zero(event, "output_index") : items_.size()] = item;
    }
    if (type != "response.completed" && type != "response.incomplete" && type != "response.failed")
      return false;
    response_ = member_or_null(event, "response");
    if (type != "response.completed" || json_text(response_, "status").empty())
      make_map(response_)["status"] = type.substr(type.find('.') + 1);
    return true;
  }

  std::size_t bytes() const override { return std::max(delta_bytes_, item_bytes_); }

  Json finish() override {
    JsonArray& output = make_list(make_map(response_)["output"]);
    if (items_.size() >= output.size()) {
      output.clear();
      for (auto& [index, item] : items_) output.push_back(std::move(item));
      return std::move(response_);
    }
    for (auto& [index, item] : items_) {
      if (index < output.size() && json_text(output[index], "id") == json_text(item, "id"))
        output[index] = std::move(item);
    }
    return std::move(response_);
  }

 private:
  std::map<std::uint64_t, Json> items_;
  Json response_;
  std::size_t delta_bytes_ = 0;
  std::size_t item_bytes_ = 0;
};

std::string text_in_response_event(const Json& event) {
  return std::string(json_text(event, "type") == "response.output_text.delta" ? json_text(event, "delta")
                                                                              : "");
}

bool is_decisive_response_event(const Json& event) {
  const std::string_view type = json_text(event, "type");
  if (type.starts_with("response.output_item.")) {
    const std::string_view item = json_text(member_or_null(event, "item"), "type");
    return item != "message" && item != "reasoning";
  }
  constexpr auto kHarmless =
      names("response.created", "response.queued", "response.in_progress", "response.content_part.",
            "response.output_text.", "response.reasoning", "keepalive");
  return std::ranges::none_of(kHarmless, [&](std::string_view start) { return type.starts_with(start); });
}

std::unique_ptr<StreamAssembler> make_responses_assembler() { return std::make_unique<ResponsesAssembler>(); }

}  // namespace

const ModelCodec& openai_responses_codec() {
  static constexpr ModelCodec kCodec{.default_url = "https://api.openai.com/v1",
                                     .path = "/responses",
                                     .history_key = "input",
                                     .opening = responses_opening,
                                     .turn = responses_turn,
                                     .assembler = make_responses_assembler,
                                     .text_in = text_in_response_event,
                                     .is_decisive = is_decisive_response_event,
                                     .reply_key = "output",
                                     .reply_name = "a response of the Responses API",
                                     .answer = read_response_answer,
                                     .usage = read_response_usage};
  return kCodec;
}

}  // namespace perdure
