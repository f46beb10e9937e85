// The Messages API. An answer's provider state is {"blocks": the outline of its content}.

#include "engine/base/text.hpp"
#include "engine/dag/output_cap.hpp"
#include "operators/models/answer.hpp"
#include "operators/models/anthropic_stream.hpp"
#include "operators/models/content_parts.hpp"
#include "operators/models/lenient_json.hpp"
#include "operators/models/outline.hpp"
#include "operators/models/request_body.hpp"
#include "operators/models/schema_fit.hpp"

namespace perdure {
namespace {

OutlineSlots slots_of_blocks(JsonArray& blocks) {
  OutlineSlots slots;
  for (Json& block : blocks) {
    if (json_text(block, "type") == "text") slots.texts.push_back(&block);
    if (json_text(block, "type") == "tool_use") slots.calls.push_back(&block);
  }
  return slots;
}

constexpr OutlineFormat kBlockOutline{"blocks", "id", "input", false, slots_of_blocks};

JsonObject text_block(std::string_view text) { return {{"type", "text"}, {"text", text}}; }

JsonObject file_block(const FileRef& file, const std::string& base64) {
  JsonObject block{{"type", file.is_pdf() ? "document" : "image"},
                   {"source", JsonObject{{"type", "base64"}, {"media_type", file.type}, {"data", base64}}}};
  if (file.is_pdf() && !file.name.empty()) block["title"] = file.name;
  return block;
}

constexpr PartFormat kAnthropicParts{"text", file_block};

bool is_blank(const MessageContent& content) {
  return content.files().empty() && trim(content.text()).empty();
}

JsonObject anthropic_opening(const Transcript& transcript) {
  JsonObject request = request_with_settings(
      transcript,
      {{"max_tokens", kAnthropicOutputCap}, {"cache_control", JsonObject{{"type", "ephemeral"}}}});
  // To write to the cache costs more than not to, and no request goes on from a summary's.
  if (transcript.asks_for_summary) request.erase("cache_control");
  const Json* schema = native_output_schema(transcript);
  if (auto fitted =
          schema != nullptr ? fit_output_schema(*schema, SchemaDialect::kAnthropic) : std::nullopt) {
    make_map(request["output_config"])
        .emplace("format", JsonObject{{"type", "json_schema"}, {"schema", *std::move(fitted)}});
  }
  if (const std::string system = system_prompt(transcript); !trim(system).empty()) request["system"] = system;
  for (const ToolOffer& tool : transcript.tools) {
    make_list(request["tools"])
        .push_back(JsonObject{{"name", tool.name},
                              {"description", tool.description},
                              {"input_schema", fit_tool_schema(tool.parameters)}});
  }
  const Json prompt = text_or_parts(
      transcript, is_blank(transcript.prompt) ? "(no message)" : transcript.prompt, kAnthropicParts);
  request["messages"] = JsonArray(1, JsonObject{{"role", "user"}, {"content", prompt}});
  return request;
}

JsonArray blocks_without_state(const SentTurn& turn) {
  JsonArray blocks;
  if (!trim(turn.text).empty()) blocks.push_back(text_block(turn.text));
  for (const RequestedCall& call : turn.calls)
    fill_call_slot(blocks.emplace_back(JsonObject{{"type", "tool_use"}}), call, kBlockOutline);
  return blocks;
}

// The API writes blank text blocks, and answers that are blank or only thinking, but takes none of them back.
JsonArray assistant_blocks(const SentTurn& turn) {
  std::optional<JsonArray> kept = fill_outline(turn, kBlockOutline);
  JsonArray all = kept ? *std::move(kept) : blocks_without_state(turn);
  const bool says_nothing = turn.calls.empty() && trim(turn.text).empty();
  JsonArray blocks;
  for (Json& block : all) {
    if (json_text(block, "type") != "text" || !trim(json_text(block, "text")).empty())
      blocks.push_back(std::move(block));
  }
  if (says_nothing && !turn.paused) blocks.push_back(text_block(kEmptyAnswerText));
  return blocks;
}

JsonArray anthropic_turn(const Transcript& transcript, const SentTurn& turn) {
  JsonArray messages;
  const auto add_message = [&](std::string_view role, JsonArray blocks) {
    if (!blocks.empty()) messages.push_back(JsonObject{{"role", role}, {"content", std::move(blocks)}});
  };
  add_message("assistant", assistant_blocks(turn));
  JsonArray replies;
  for (std::size_t i = 0; i < turn.calls.size(); ++i) {
    const ToolResult& result = *turn.results[i];
    JsonObject block{{"type", "tool_result"}, {"tool_use_id", turn.calls[i].id}};
    if (!is_blank(result.content))
      block["content"] = text_or_parts(transcript, result.content, kAnthropicParts);
    if (result.is_error) {
      block.emplace("content", "(no output)");  // An error must have content.
      block["is_error"] = true;
    }
    replies.push_back(std::move(block));
  }
  for (Json& part : content_parts(transcript, turn.follow_up, kAnthropicParts))
    replies.push_back(std::move(part));
  add_message("user", std::move(replies));
  return messages;
}

Result<Answer, Failure> read_anthropic_answer(const Json& body, const SecretMask& mask) {
  const std::string_view reason = json_text(body, "stop_reason");
  if (reason == "max_tokens") return truncated_answer("max_tokens");
  if (reason == "model_context_window_exceeded") return answer_past_window();
  if (reason == "refusal")
    return refused_answer(json_text(member_or_null(body, "stop_details"), "explanation"), mask);
  if (reason == "server_timeout") return broken_off_answer(reason);
  if (reason == "schema_enforcement_failed")
    return unusable_answer("the answer did not fit the schema that the provider enforces");
  const bool paused = reason == "pause_turn" || reason == "compaction";
  if (!paused && reason != "end_turn" && reason != "tool_use" && reason != "stop_sequence")
    return answer_with_unknown_ending(reason, mask);
  if (!member_or_null(body, "content").is_array())
    return unusable_answer("the message's content is not a list");
  PERDURE_ASSIGN(Answer answer, answer_with_outline(list_or_empty(body, "content"), kBlockOutline, mask));
  if (reason == "tool_use" && answer.calls.empty())
    return unusable_answer("the answer announces tool calls, but holds none");
  answer.paused = paused && answer.calls.empty();
  return answer;
}

std::string text_in_anthropic_event(const Json& event) {
  const bool begins = json_text(event, "type") == "content_block_start";
  return std::string(json_text(member_or_null(event, begins ? "content_block" : "delta"), "text"));
}

bool is_decisive_anthropic_event(const Json& event) {
  const std::string_view type = json_text(event, "type");
  if (type == "message_start") return !list_or_empty(member_or_null(event, "message"), "content").empty();
  if (type != "content_block_start")
    return type != "content_block_delta" && type != "content_block_stop" && type != "ping";
  const std::string_view block = json_text(member_or_null(event, "content_block"), "type");
  return block != "text" && block != "thinking" && block != "redacted_thinking";
}

Usage read_anthropic_usage(const Json& counts) {
  const std::uint64_t read = count_or_zero(counts, "cache_read_input_tokens");
  const std::uint64_t written = count_or_zero(counts, "cache_creation_input_tokens");
  Usage usage{.input_tokens = count_or_zero(counts, "input_tokens"),
              .output_tokens = count_or_zero(counts, "output_tokens")};
  // Here the input leaves out what the cache served or took.
  usage += {.input_tokens = read, .cached_tokens = read};
  usage += {.input_tokens = written, .cache_write_tokens = written};
  return usage;
}

}  // namespace

const ModelCodec& anthropic_codec() {
  static constexpr ModelCodec kCodec{.default_url = "https://api.anthropic.com",
                                     .path = "/v1/messages",
                                     .history_key = "messages",
                                     .opening = anthropic_opening,
                                     .turn = anthropic_turn,
                                     .assembler = make_anthropic_assembler,
                                     .text_in = text_in_anthropic_event,
                                     .is_decisive = is_decisive_anthropic_event,
                                     .reply_key = "content",
                                     .reply_name = "a message of the Messages API",
                                     .answer = read_anthropic_answer,
                                     .usage = read_anthropic_usage};
  return kCodec;
}

}  // namespace perdure
