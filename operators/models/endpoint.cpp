#include "operators/models/endpoint.hpp"

#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "engine/calls/render.hpp"
#include "operators/http/message.hpp"
#include "operators/models/codec.hpp"

namespace perdure {
namespace {

constexpr const char* kAnthropicVersion = "2026-10-21";

bool speaks_anthropic(const Transcript& transcript) { return transcript.model->api == ModelApi::kAnthropic; }

}  // namespace

bool is_served_at(const Transcript& transcript, std::string_view host) {
  return transcript.base_url && lowercase(show(*transcript.base_url)).find(host) != std::string::npos;
}

std::string model_key_variable(const Transcript& transcript) {
  const bool has_authorization = has_header(transcript.headers, "authorization");
  if (speaks_anthropic(transcript) ? has_header(transcript.headers, "x-api-key") : has_authorization)
    return {};
  // A gateway may want both its own token and the provider's key, but then the file names the key.
  return has_authorization ? transcript.model->api_key_env : api_key_variable(*transcript.model);
}

HttpTarget model_endpoint(const Transcript& transcript) {
  HttpTarget target{.method = "POST", .headers = transcript.headers};
  target.url =
      transcript.base_url.value_or(Pieces{{PieceKind::kText, std::string(codec_of(transcript).default_url)}});
  if (!has_header(target.headers, "content-type")) {
    target.headers.push_back({"Content-Type", {{PieceKind::kText, "application/json"}}});
  }
  if (speaks_anthropic(transcript) && !has_header(target.headers, "anthropic-version")) {
    target.headers.push_back({"anthropic-version", {{PieceKind::kText, kAnthropicVersion}}});
  }
  const Piece key{PieceKind::kSecret, model_key_variable(transcript)};
  if (key.text.empty()) return target;
  // Some servers refuse a request that has both. Anthropic's SDK sends a bearer token, except to Azure.
  if (speaks_anthropic(transcript) &&
      (has_header(target.headers, "authorization") || is_served_at(transcript, "azure.com"))) {
    target.headers.push_back({"x-api-key", {key}});
  } else {
    target.headers.push_back({"Authorization", {{PieceKind::kText, "Bearer "}, key}});
  }
  return target;
}

std::string model_url(const Transcript& transcript, std::string_view base_url) {
  std::string_view path = base_url.substr(0, base_url.find_first_of("?#"));
  const std::string_view query = base_url.substr(path.size());
  while (path.ends_with('/') && !path.ends_with("://")) path.remove_suffix(1);
  // Without a host, the start of the API's path would be taken for one.
  if (path.ends_with("://")) return std::string(base_url);
  std::string_view missing = codec_of(transcript).path;
  const auto path_ends_with = [path](std::string_view end) {
    return path.ends_with(end) && !path.substr(0, path.size() - end.size()).ends_with(":/");
  };
  if (path_ends_with(missing)) missing = {};
  if (missing.starts_with("/v1/") && path_ends_with("/v1")) missing.remove_prefix(3);
  return fmt::format("{}{}{}", path, missing, query);
}

std::string provider_queue_of(const Transcript& transcript) {
  const std::string base_url =
      transcript.base_url ? show(*transcript.base_url) : std::string(codec_of(transcript).default_url);
  return fmt::format("{}\n{}\n{}\n{}", name_of(transcript.model->api), model_url(transcript, base_url),
                     model_key_variable(transcript), transcript.model_name);
}

}  // namespace perdure
