#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "engine/dag/ids.hpp"
#include "operators/models/openai_chat.hpp"

namespace perdure {
namespace {

constexpr std::string_view kChatBodyEnd = "]}";

struct EncodedChat {
  std::string body;  // Its messages come last, so that it grows at the end.
  std::size_t turns = 0;
  std::unordered_set<std::string> call_ids;
};

const JsonObject* echoed_members(const Json* echo) { return echo != nullptr ? echo->if_object() : nullptr; }

// Each member is preceded by a comma.
void append_chat_members(std::string& out, const JsonObject* members) {
  if (members == nullptr) return;
  for (const auto& member : *members) {
    append_json_string(out += ',', member.key());
    append_json(out += ':', member.value());
  }
}

void append_chat_tools(std::string& out, const std::vector<ToolOffer>& tools) {
  if (tools.empty()) return;  // Providers refuse an empty list.
  out += R"(,"tools":[)";
  for (const ToolOffer& tool : tools) {
    append_json_string(out += R"({"type":"function","function":{"name":)", tool.name);
    append_json_string(out += R"(,"description":)", tool.description);
    append_json(out += R"(,"parameters":)", tool.parameters);
    out += "}},";
  }
  out.back() = ']';
}

std::string encode_chat_opening(const Transcript& transcript) {
  std::string out = R"({"model":)";
  append_json_string(out, transcript.model_name);
  append_chat_members(out, &transcript.settings);
  append_chat_tools(out, transcript.tools);
  out += R"(,"messages":[)";
  if (!transcript.instructions.empty()) {
    append_json_string(out += R"({"role":"system","content":)", transcript.instructions);
    out += "},";
  }
  append_json_string(out += R"({"role":"user","content":)", transcript.prompt);
  out.append("}").append(kChatBodyEnd);
  return out;
}

// Strict servers check the calls in the history too. The call's result tells the model what it got wrong.
std::string_view acceptable_arguments(std::string_view arguments) {
  const auto value = parse_json(arguments);
  return value && value->is_object() ? arguments : "{}";
}

void append_chat_content(std::string& out, const Answer& answer) {
  const Json* parts = json_member(answer.echo, "parts");
  if (parts != nullptr && parts->is_array()) {
    JsonArray all = parts->get_array();
    if (!answer.text.empty()) all.emplace_back(JsonObject{{"type", "text"}, {"text", answer.text}});
    append_json(out, Json(std::move(all)));
  } else if (answer.text.empty() && !answer.calls.empty()) {
    out += "null";
  } else {
    append_json_string(out, answer.text);
  }
}

void append_chat_calls(std::string& out, const Answer& answer) {
  if (answer.calls.empty()) return;
  const Json* echoed = json_member(answer.echo, "calls");
  const JsonArray* extras = echoed != nullptr ? echoed->if_array() : nullptr;
  out += R"(,"tool_calls":[)";
  for (std::size_t i = 0; i < answer.calls.size(); ++i) {
    const RequestedCall& call = answer.calls[i];
    append_json_string(out += R"({"id":)", call.id);
    append_json_string(out += R"(,"type":"function","function":{"name":)", acceptable_tool_name(call.name));
    append_json_string(out += R"(,"arguments":)", acceptable_arguments(call.arguments));
    append_chat_members(out += '}', echoed_members(extras != nullptr ? extras->if_contains(i) : nullptr));
    out += "},";
  }
  out.back() = ']';
}

void append_chat_turn(EncodedChat& chat, const Turn& turn) {
  const Answer& answer = *turn.answer;
  PERDURE_CHECK(turn.results.size() == answer.calls.size());
  std::string& out = chat.body;
  out.resize(out.size() - kChatBodyEnd.size());
  append_chat_content(out += R"(,{"role":"assistant","content":)", answer);
  append_chat_calls(out, answer);
  append_chat_members(out, echoed_members(json_member(answer.echo, "fields")));
  out += '}';
  for (std::size_t i = 0; i < answer.calls.size(); ++i) {
    chat.call_ids.insert(answer.calls[i].id);
    append_json_string(out += R"(,{"role":"tool","tool_call_id":)", answer.calls[i].id);
    append_json_string(out += R"(,"content":)", turn.results[i]->content);
    out += '}';
  }
  if (!turn.follow_up.empty()) {
    append_json_string(out += R"(,{"role":"user","content":)", turn.follow_up);
    out += '}';
  }
  out += kChatBodyEnd;
}

}  // namespace

std::string chat_key_variable(const Transcript& transcript) {
  if (has_header(transcript.headers, "authorization")) return {};
  // OpenAI's key never goes to another server unasked.
  const bool by_default = transcript.model->api_key_env.empty() && !transcript.base_url;
  return by_default ? "OPENAI_API_KEY" : transcript.model->api_key_env;
}

HttpTarget chat_endpoint(const Transcript& transcript) {
  HttpTarget target{.method = "POST", .headers = transcript.headers};
  target.url =
      transcript.base_url ? *transcript.base_url : Pieces{{PieceKind::kText, "https://api.openai.com/v1"}};
  if (!has_header(target.headers, "content-type")) {
    target.headers.push_back({"Content-Type", {{PieceKind::kText, "application/json"}}});
  }
  if (std::string key = chat_key_variable(transcript); !key.empty()) {
    target.headers.push_back(
        {"Authorization", {{PieceKind::kText, "Bearer "}, {PieceKind::kSecret, std::move(key)}}});
  }
  return target;
}

std::string chat_url(std::string_view base_url) {
  std::string_view path = base_url.substr(0, base_url.find_first_of("?#"));
  const std::string_view query = base_url.substr(path.size());
  while (path.ends_with('/') && !path.ends_with("://")) path.remove_suffix(1);
  // Without a host, "chat" would be taken for one.
  if (path.ends_with("://")) return std::string(base_url);
  return fmt::format("{}/chat/completions{}", path, query);
}

std::string_view encode_chat_request(const Transcript& transcript) {
  auto* chat = std::any_cast<EncodedChat>(&transcript.encoded);
  if (chat == nullptr) {
    chat = &transcript.encoded.emplace<EncodedChat>(EncodedChat{encode_chat_opening(transcript)});
  }
  for (; chat->turns < transcript.turns.size(); ++chat->turns)
    append_chat_turn(*chat, transcript.turns[chat->turns]);
  return chat->body;
}

bool chat_call_id_is_taken(const Transcript& transcript, const std::string& id) {
  const auto* chat = std::any_cast<EncodedChat>(&transcript.encoded);
  return chat != nullptr && chat->call_ids.contains(id);
}

}  // namespace perdure
