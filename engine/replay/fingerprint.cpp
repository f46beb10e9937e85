#include "engine/replay/fingerprint.hpp"

#include <algorithm>

#include "engine/base/masked_text.hpp"
#include "engine/base/overloaded.hpp"
#include "engine/calls/render.hpp"

namespace perdure {
namespace {

constexpr std::string_view kFingerprintScheme = "perdure fingerprint 1\n";

std::string stored_digest(const Digest& digest) { return to_hex(std::span(digest).first(16)); }

// Markers count as bare stars, so that a process's request matches the one that format 1 recorded.
FingerprintPart part_of(std::string name, const Json& value) {
  std::string text = canonical_json(value);
  if (masked_variable_in(text)) text = with_bare_markers(text);
  return {std::move(name), stored_digest(sha256({kFingerprintScheme, text}))};
}

}  // namespace

ConversationFingerprint::ConversationFingerprint(const Transcript& transcript, std::string_view session) {
  JsonArray tools;
  for (const ToolOffer& tool : transcript.tools) {
    tools.push_back(JsonArray{tool.name, tool.description, tool.parameters});
  }
  next_ = {FingerprintPart{"model", model_digest(transcript)}, part_of("settings", transcript.settings),
           part_of("instructions", Json(transcript.instructions)), part_of("tools", tools),
           part_of("prompt", transcript.prompt.json())};
  if (transcript.output_schema != nullptr)
    next_.push_back(part_of("output schema", *transcript.output_schema));
  if (!session.empty()) next_.push_back(part_of("session", Json(session)));
  for (const FingerprintPart& part : next_) chain_ = sha256({as_chars(chain_), part.digest});
  before_messages_ = next_;
  for (const Turn& turn : transcript.turns) add(turn);
}

void ConversationFingerprint::add(const Turn& turn) {
  // The canonical JSON of [text, [name, arguments, result, is_error]..., follow_up if any].
  std::string message = "[";
  append_json_string(message, turn.answer->text);
  for (std::size_t i = 0; i < turn.results.size(); ++i) {
    append_json_string(message += ",[", turn.answer->calls[i].name);
    append_json_string(message += ',', turn.answer->calls[i].arguments);
    turn.results[i]->content.append_json_to(message += ',');
    message += turn.results[i]->is_error ? ",true]" : ",false]";
  }
  if (!turn.follow_up.empty()) turn.follow_up.append_json_to(message += ',');
  chain_ = sha256({as_chars(chain_), message, "]"});
  next_ = before_messages_ = {{"history", stored_digest(chain_)}};
}

void ConversationFingerprint::add(const ToldMessage& message) {
  chain_ = sha256({as_chars(chain_), message.for_model().text()});
  next_ = before_messages_;
  next_.push_back({"messages", stored_digest(chain_)});
}

std::string model_digest(const Transcript& transcript) {
  return part_of({}, JsonArray{name_of(transcript.model->api), transcript.model_name}).digest;
}

Fingerprint fingerprint_of_generation(unsigned generation) { return {part_of("generation", generation)}; }

Fingerprint fingerprint_of_arguments(const Json& arguments) { return {part_of("arguments", arguments)}; }

Fingerprint fingerprint_of_parts(const JsonObject& request) {
  Fingerprint parts;
  for (const auto& part : request) parts.push_back(part_of(std::string(part.key()), part.value()));
  std::ranges::sort(parts, {}, &FingerprintPart::name);
  return parts;
}

Fingerprint fingerprint_of_guardrail(const Json& rule, std::string_view text) {
  return {part_of("guardrail", rule), part_of("text", Json(text))};
}

std::string destination_digest(const Target& target) { return part_of({}, show(target)).digest; }

std::string endpoint_digest(const WaitTarget& wait) {
  JsonArray parts{"wait", wait.what.index()};
  if (const auto* signal = wait.as<SignalWait>()) parts.insert(parts.end(), {signal->name, signal->key});
  if (const auto* child = wait.as<ChildWait>()) parts.emplace_back(child->dag);
  return part_of({}, parts).digest;
}

std::string spelling_of(const Template& text) {
  std::string spelt;
  for (const Template::Part& part : text.parts) {
    spelt +=
        std::visit(Overloaded{[](const std::string& literal) { return literal; },
                              [](const Expression& hole) { return "{{" + hole.source() + "}}"; },
                              [](const SecretName& secret) { return "{{secrets." + secret.name + "}}"; }},
                   part);
  }
  return spelt;
}

std::string endpoint_digest(const TargetDef& target, std::string_view mcp_tool) {
  JsonArray parts;
  if (const auto* http = std::get_if<HttpDef>(&target)) {
    parts = {http->method, spelling_of(http->url)};
  } else if (const auto* code = std::get_if<CodeDef>(&target)) {
    parts.emplace_back(code->name);
  } else {
    for (const Template& argument : std::get<ProcessDef>(target).argv)
      parts.emplace_back(spelling_of(argument));
  }
  if (!mcp_tool.empty()) parts.emplace_back(JsonArray{mcp_tool});
  return part_of({}, parts).digest;
}

}  // namespace perdure
