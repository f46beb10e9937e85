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

RequestSize size_of_relayed(const JsonObject& body) {
  const std::uint64_t bytes = to_json(body).size();
  RequestSize size{bytes + (body.contains("tools") ? kTokensAroundTools : 0), bytes / kBytesOfLikelyToken,
                   output_cap_in(body)};
  if (const Json* answers = body.if_contains("n");
      size.most_output && answers != nullptr && answers->is_int64())
    *size.most_output *= static_cast<std::uint64_t>(std::clamp<std::int64_t>(answers->get_int64(), 1, 1000));
  return size;
}

RequestSize size_of_conversation(const Transcript& transcript) {
  std::uint64_t bytes = system_prompt(transcript).size() + content_bytes(transcript.prompt);
  for (const ToolOffer& tool : transcript.tools)
    bytes += tool.name.size() + tool.description.size() + to_json(tool.parameters).size();
  std::uint64_t unseen = (2 * kTokensAroundMessage) + (transcript.tools.empty() ? 0 : kTokensAroundTools);
  for (const Turn& turn : transcript.turns) {
    bytes += turn_bytes(turn);
    if (!turn.from_another_model) unseen += to_json(turn.answer->provider_state).size();
  }
  transcript.each_content([&](const MessageContent& content) {
    unseen += kTokensAroundMessage;
    for (const FileRef& file : content.files())
      unseen += std::max(file.is_pdf() ? file.size : 0, kMostTokensOfImage);
  });
  RequestSize size{bytes + unseen, bytes / kBytesOfLikelyToken, output_cap_in(transcript.settings)};
  if (transcript.model->api == ModelApi::kAnthropic && !transcript.settings.contains("max_tokens"))
    size.most_output = kAnthropicOutputCap;
  return size;
}

}  // namespace

RequestSize size_of_request(const Transcript& transcript) {
  RequestSize size =
      transcript.relayed ? size_of_relayed(transcript.relayed->body) : size_of_conversation(transcript);
  size.most_input = std::min(size.most_input, kLargestWindow);
  return size;
}

std::optional<std::uint64_t> output_cap_in(const JsonObject& settings) {
  std::optional<std::uint64_t> cap;
  for (const std::string_view key : kOutputCapSettings) {
    const Json* given = settings.if_contains(key);
    if (given != nullptr && given->is_int64() && given->get_int64() > 0)
      cap =
          std::max(cap.value_or(0), std::min(static_cast<std::uint64_t>(given->get_int64()), kLargestWindow));
  }
  return cap;
}

}  // namespace perdure
