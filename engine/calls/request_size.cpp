#include "engine/calls/request_size.hpp"

#include <algorithm>

#include "engine/content/compaction.hpp"
#include "engine/dag/output_cap.hpp"

namespace perdure {
namespace {

constexpr std::uint64_t kLargestWindow = 2'000'000;
constexpr std::uint64_t kMostTokensOfImage = 50'000;
constexpr std::uint64_t kBytesOfLikelyToken = 3;
// Providers add their own words for tools and around each message.
constexpr std::uint64_t kTokensAroundTools = 600;
constexpr std::uint64_t kTokensAroundMessage = 16;

std::uint64_t most_tokens_of_pdf(std::uint64_t bytes) {
  constexpr std::uint64_t kMostTokensOfPdf = 400'000;  // A scan has many bytes for each page.
  return std::clamp(bytes, kMostTokensOfImage, kMostTokensOfPdf);
}

struct RelayedFiles {
  std::uint64_t bytes = 0;  // That they take in the body, which for a link or an id says nothing.
  std::uint64_t most_tokens = 0;

  void find_in(const Json& value) {
    const std::string_view type = json_text(value, "type");
    const bool is_image = type == "image" || type == "image_url" || type == "input_image";
    const Json* source = json_member(value, "source");
    const bool is_text = source != nullptr &&
                         (json_text(*source, "type") == "text" || json_text(*source, "type") == "content");
    if (is_image || type == "file" || type == "input_file" || (type == "document" && !is_text)) {
      const std::uint64_t size = to_json(value).size();
      bytes += size;
      most_tokens += is_image ? kMostTokensOfImage : most_tokens_of_pdf(size);
    } else if (const JsonArray* items = value.if_array()) {
      for (const Json& item : *items) find_in(item);
    } else if (const JsonObject* members = value.if_object()) {
      for (const char* key : {"content", "output", "source"}) {
        if (const Json* inner = members->if_contains(key)) find_in(*inner);
      }
    }
  }
};

RequestSize size_of_relayed(const JsonObject& body, ModelApi api) {
  RelayedFiles files;
  if (const Json* history = body.if_contains(api == ModelApi::kOpenAiResponses ? "input" : "messages"))
    files.find_in(*history);
  const std::uint64_t bytes = to_json(body).size() - files.bytes;
  RequestSize size{bytes + files.most_tokens + (body.contains("tools") ? kTokensAroundTools : 0),
                   bytes / kBytesOfLikelyToken, output_cap_in(body, api)};
  if (const Json* answers = body.if_contains("n");
      size.most_output && answers != nullptr && answers->is_int64())
    *size.most_output *= static_cast<std::uint64_t>(std::clamp<std::int64_t>(answers->get_int64(), 1, 1000));
  return size;
}

RequestSize size_of_conversation(const Transcript& transcript) {
  const std::uint64_t bytes = request_bytes(transcript);
  std::uint64_t unseen = (2 * kTokensAroundMessage) + (transcript.tools.empty() ? 0 : kTokensAroundTools);
  for (const Turn& turn : transcript.turns) {
    if (!turn.from_another_model) unseen += to_json(turn.answer->provider_state).size();
  }
  transcript.each_content([&](const MessageContent& content) {
    unseen += kTokensAroundMessage;
    for (const FileRef& file : content.files())
      unseen += file.is_pdf() ? most_tokens_of_pdf(file.size) : kMostTokensOfImage;
  });
  RequestSize size{bytes + unseen, bytes / kBytesOfLikelyToken,
                   output_cap_in(transcript.settings, transcript.model->api)};
  if (transcript.model->api == ModelApi::kAnthropic && !transcript.settings.contains("max_tokens"))
    size.most_output = kAnthropicOutputCap;
  return size;
}

}  // namespace

std::size_t opening_bytes(const Transcript& transcript) {
  std::size_t bytes = system_prompt(transcript).size() + content_bytes(transcript.prompt);
  for (const ToolOffer& tool : transcript.tools)
    bytes += tool.name.size() + tool.description.size() + to_json(tool.parameters).size();
  return bytes;
}

std::size_t request_bytes(const Transcript& transcript) {
  std::size_t bytes = opening_bytes(transcript);
  for (const Turn& turn : transcript.turns) bytes += turn_bytes(turn);
  return bytes;
}

RequestSize size_of_request(const Transcript& transcript) {
  RequestSize size = transcript.relayed ? size_of_relayed(transcript.relayed->body, transcript.model->api)
                                        : size_of_conversation(transcript);
  size.most_input = std::min(size.most_input, kLargestWindow);
  return size;
}

std::optional<std::uint64_t> output_cap_in(const JsonObject& settings, ModelApi api) {
  std::optional<std::uint64_t> cap;
  for (const auto& [key, given] : settings) {
    if (is_output_cap(api, key) && given.is_int64() && given.get_int64() > 0)
      cap =
          std::max(cap.value_or(0), std::min(static_cast<std::uint64_t>(given.get_int64()), kLargestWindow));
  }
  return cap;
}

}  // namespace perdure
