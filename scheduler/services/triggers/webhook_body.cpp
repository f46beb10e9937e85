#include "scheduler/services/triggers/webhook_body.hpp"

#include "engine/base/json_foreign.hpp"
#include "engine/base/text.hpp"
#include "scheduler/http/target.hpp"

namespace perdure {
namespace {

Result<Json> parse_webhook_json(std::string_view text) {
  auto value = parse_foreign_json(text);
  if (value) return *std::move(value);
  return Error{errors::kUsage, "the body is not JSON, nor sent as application/x-www-form-urlencoded: " +
                                   value.error().message};
}

Result<JsonObject> parse_webhook_form(std::string_view text) {
  ApiRequest as_query;
  if (!parse_request_target("/?" + std::string(text), as_query))
    return Error{errors::kUsage, "the body is not a form of percent-encoded UTF-8"};
  JsonObject fields;
  for (const auto& [name, value] : as_query.query) {
    Json& field = fields[name];
    if (field.is_string()) field = JsonArray(1, field);
    if (field.is_array()) {
      field.get_array().emplace_back(value);
    } else {
      field = value;
    }
  }
  return fields;
}

}  // namespace

Result<Json> parse_webhook_body(SignatureScheme scheme, const ApiRequest& request) {
  const std::string_view text = trim(request.body);
  if (text.empty()) return Json(JsonObject());
  // The type is not signed, and `curl -d` calls everything a form.
  const bool is_form =
      lowercase(request.header("content-type")).starts_with("application/x-www-form-urlencoded") &&
      !text.starts_with('{') && !text.starts_with('[');
  if (!is_form) return parse_webhook_json(request.body);
  PERDURE_ASSIGN(Json fields, parse_webhook_form(text));
  const bool wraps = scheme == SignatureScheme::kGitHub || scheme == SignatureScheme::kSlack;
  if (!wraps || fields.get_object().size() != 1 || json_text(fields, "payload").empty()) return fields;
  return parse_webhook_json(json_text(fields, "payload"));
}

std::string senders_delivery_id(SignatureScheme scheme, const ApiRequest& request, const Json& body) {
  switch (scheme) {
    case SignatureScheme::kStandard: return std::string(request.header("webhook-id"));
    case SignatureScheme::kGitHub: return std::string(request.header("x-github-delivery"));
    case SignatureScheme::kStripe: return std::string(json_text(body, "id"));
    case SignatureScheme::kSlack: return std::string(json_text(body, "event_id"));
    case SignatureScheme::kHmac: break;
  }
  return {};
}

std::optional<std::string> handshake_answer(SignatureScheme scheme, const Json& body) {
  if (scheme != SignatureScheme::kSlack) return std::nullopt;
  if (json_text(body, "type") == "url_verification") return std::string(json_text(body, "challenge"));
  return json_text(body, "ssl_check") == "1" ? std::optional(std::string()) : std::nullopt;
}

}  // namespace perdure
