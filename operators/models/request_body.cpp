#include "operators/models/request_body.hpp"

#include <unordered_set>

#include "engine/base/json_surrogates.hpp"
#include "engine/calls/tool_choice.hpp"
#include "engine/dag/ids.hpp"
#include "operators/models/answer.hpp"
#include "operators/models/codec.hpp"

namespace perdure {
namespace {

constexpr std::string_view kRequestBodyEnd = "]}";

struct EncodedRequest {
  std::string body;  // Its history comes last, so that it grows at the end.
  bool is_for_first_turn = false;
  std::size_t turns = 0;
  std::unordered_set<std::string> call_ids;
};

std::string encode_opening(const Transcript& transcript) {
  const ModelCodec& codec = codec_of(transcript);
  JsonObject request = codec.opening(transcript);
  Json history = std::move(request.at(codec.history_key));
  request.erase(codec.history_key);
  request.emplace(codec.history_key, std::move(history));
  return to_json(Json(std::move(request)));
}

// Strict servers check the calls in the history too. The call's result tells the model what it got wrong.
std::string acceptable_arguments(const std::string& arguments) {
  const auto value = parse_strict_json(arguments);
  return value && value->is_object() ? arguments : "{}";
}

std::vector<RequestedCall> calls_to_send(const Turn& turn, EncodedRequest& request) {
  std::vector<RequestedCall> calls;
  for (const RequestedCall& call : turn.answer->calls) {
    // Each provider has its own rule for ids, and a made-up one meets them all.
    std::string id = turn.from_another_model ? "" : call.id;
    for (std::size_t variant = 0; id.empty() || request.call_ids.contains(id); ++variant)
      id = made_up_call_id(request.turns, calls.size(), variant);
    request.call_ids.insert({id, call.id});
    calls.push_back({std::move(id), acceptable_tool_name(call.name), acceptable_arguments(call.arguments)});
  }
  return calls;
}

// Every agent in flight holds its body, so that grows by an eighth where a string would double.
void append_sparingly(std::string& body, std::string_view added) {
  if (const std::size_t size = body.size() + added.size(); size > body.capacity()) {
    std::string larger;
    larger.reserve(size + (size / 8));
    body.swap(larger += body);
  }
  body += added;
}

void append_next_turn(const Transcript& transcript, EncodedRequest& request) {
  const Turn& turn = transcript.turns[request.turns];
  const Answer& answer = *turn.answer;
  PERDURE_CHECK(turn.results.size() == answer.calls.size());
  const Json no_state;
  // Only the model that paused goes on without being asked to.
  static const MessageContent kContinue("Continue.");
  const bool needs_asking = answer.paused && turn.from_another_model && turn.follow_up.empty();
  const SentTurn sent{answer.text,
                      calls_to_send(turn, request),
                      turn.results,
                      turn.from_another_model ? no_state : answer.provider_state,
                      needs_asking ? kContinue : turn.follow_up,
                      answer.paused && !turn.from_another_model};
  std::string added;
  for (const Json& message : codec_of(transcript).turn(transcript, sent)) append_json(added += ',', message);
  request.body.resize(request.body.size() - kRequestBodyEnd.size());
  append_sparingly(request.body, added += kRequestBodyEnd);
}

}  // namespace

std::string_view encode_model_request(const Transcript& transcript) {
  auto* request = std::any_cast<EncodedRequest>(&transcript.encoded);
  const bool is_first_turn = transcript.own_turns() == 0;
  if (request == nullptr ||
      (request->is_for_first_turn && !is_first_turn && transcript.settings.contains("tool_choice"))) {
    request = &transcript.encoded.emplace<EncodedRequest>(
        EncodedRequest{encode_opening(transcript), is_first_turn});
  }
  for (; request->turns < transcript.turns.size(); ++request->turns) append_next_turn(transcript, *request);
  return request->body;
}

std::size_t unencoded_bytes(const Transcript& transcript) {
  const auto size_of = [](const MessageContent& content) {
    std::size_t size = content.text().size();
    for (const FileRef& file : content.files()) size += file.size;
    return size;
  };
  const auto* request = std::any_cast<EncodedRequest>(&transcript.encoded);
  // To add a turn may copy the body, or encode the opening again.
  std::size_t bytes = request != nullptr ? request->body.size() / 8
                                         : size_of(transcript.prompt) + transcript.instructions.size();
  for (std::size_t i = request != nullptr ? request->turns : 0; i < transcript.turns.size(); ++i) {
    const Turn& turn = transcript.turns[i];
    bytes += turn.answer->text.size() + size_of(turn.follow_up);
    for (const RequestedCall& call : turn.answer->calls) bytes += call.arguments.size();
    for (const auto& result : turn.results) bytes += size_of(result->content);
  }
  return bytes;
}

bool call_id_is_taken(const Transcript& transcript, const std::string& id) {
  const auto* request = std::any_cast<EncodedRequest>(&transcript.encoded);
  return request != nullptr && request->call_ids.contains(id);
}

JsonObject request_with_settings(const Transcript& transcript, const JsonObject& defaults) {
  JsonObject request{{"model", transcript.model_name}};
  for (const auto& setting : settings_for_next_turn(transcript)) {
    if (!setting.value().is_null() || !defaults.contains(setting.key()))
      request.emplace(setting.key(), setting.value());
  }
  for (const auto& usual : defaults) {
    if (!transcript.settings.contains(usual.key())) request.emplace(usual.key(), usual.value());
  }
  if (transcript.model->stream) request["stream"] = true;
  return request;
}

const Json* native_output_schema(const Transcript& transcript) {
  const Json* schema = transcript.output_schema;
  return transcript.model->structured_output && schema != nullptr && schema->is_object() ? schema : nullptr;
}

}  // namespace perdure
