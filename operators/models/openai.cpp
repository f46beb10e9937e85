#include "operators/models/openai.hpp"

#include "engine/base/digest.hpp"
#include "operators/models/endpoint.hpp"
#include "operators/models/request_body.hpp"
#include "operators/models/schema_fit.hpp"

namespace perdure {
namespace {

// At its own host, or one of its hosted models behind a proxy.
bool is_openai(const Transcript& transcript) {
  const std::string& name = transcript.model_name;
  return !transcript.base_url || is_served_at(transcript, "api.openai.com") ||
         (name.starts_with("gpt-") && !name.starts_with("gpt-oss"));
}

}  // namespace

// It is the same for all of an agent's conversations, since they begin alike.
void add_cache_key(const Transcript& transcript, JsonObject& defaults) {
  if (!is_openai(transcript) || is_served_at(transcript, "azure.com")) return;
  const Digest digest = sha256({transcript.model_name, "\n", transcript.instructions});
  defaults["prompt_cache_key"] = to_hex(std::span(digest).first(16));
}

// Routers name a model after its maker.
Json openai_tool_schema(const Transcript& transcript, const ToolOffer& tool) {
  const std::string& name = transcript.model_name;
  const bool refuses = is_openai(transcript) || is_served_at(transcript, "azure.com") ||
                       name.starts_with("openai/") || name.find("claude") != std::string::npos;
  return refuses ? fit_tool_schema(tool.parameters) : tool.parameters;
}

std::optional<JsonObject> openai_output_format(const Transcript& transcript) {
  const Json* schema = native_output_schema(transcript);
  if (schema == nullptr) return std::nullopt;
  if (std::optional<Json> fitted = fit_output_schema(*schema, SchemaDialect::kOpenAi))
    return JsonObject{{"name", "output"}, {"schema", *std::move(fitted)}, {"strict", true}};
  if (is_openai(transcript) && json_text(*schema, "type") != "object") return std::nullopt;
  return JsonObject{{"name", "output"}, {"schema", *schema}, {"strict", false}};
}

}  // namespace perdure
