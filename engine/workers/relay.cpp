#include "engine/workers/relay.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "engine/calls/tool_choice.hpp"
#include "engine/replay/fingerprint.hpp"

namespace perdure {
namespace {

// They label a request, and often differ from one process to the next.
constexpr auto kLabels = names("metadata", "user", "safety_identifier", "prompt_cache_key");

bool is_set(const JsonObject& body, std::string_view key) {
  const Json* value = body.if_contains(key);
  return value != nullptr && !value->is_null() && *value != false;
}

// The first thing in the request that stands for something that only the provider has, or "".
std::string_view state_at_provider(ModelApi api, const JsonObject& body) {
  if (api == ModelApi::kAnthropic) {
    const Json* container = body.if_contains("container");
    const bool is_reused =
        container != nullptr && (container->is_string() || !json_text(*container, "id").empty());
    return is_reused ? "container" : "";
  }
  if (api != ModelApi::kOpenAiResponses) return {};
  for (const std::string_view key : {"previous_response_id", "conversation", "prompt", "background"}) {
    if (is_set(body, key)) return key;
  }
  const Json* input = body.if_contains("input");
  const auto is_reference = [](const Json& item) {
    const bool is_bare_id =
        item.is_object() && item.get_object().size() == 1 && json_member(item, "id") != nullptr;
    return is_bare_id || json_text(item, "type") == "item_reference";
  };
  const bool refers =
      input != nullptr && input->is_array() && std::ranges::any_of(input->get_array(), is_reference);
  return refers ? "item_reference" : "";
}

// Whether the request's history holds anything that a model wrote, or a result that answers it.
bool is_past_first_turn(const JsonObject& body) {
  const Json* history = body.contains("messages") ? &body.at("messages") : body.if_contains("input");
  if (history == nullptr || !history->is_array()) return false;
  return std::ranges::any_of(history->get_array(), [](const Json& item) {
    const std::string_view role = json_text(item, "role");
    return role != "user" && role != "system" && role != "developer";
  });
}

Fingerprint fingerprint_of_relay(const ExternalRelay& relay) {
  JsonObject parts{{"model", JsonArray{name_of(relay.api)}}, {"settings", JsonObject()}};
  for (const auto& member : relay.body) {
    const std::string_view key = member.key();
    if (std::ranges::count(kLabels, key) > 0 || (key == "stream" && !is_set(relay.body, key))) continue;
    if (key == "model") {
      parts["model"].get_array().push_back(member.value());
    } else if (key == "messages" || key == "input") {
      parts["history"] = member.value();
    } else if (key == "instructions" || key == "system") {
      parts["instructions"] = member.value();
    } else if (key == "tools") {
      parts["tools"] = member.value();
    } else {
      parts["settings"].get_object().insert(member);
    }
  }
  // The others say who pays, or change with the client's library, and neither makes an answer stale.
  for (const NamedPieces& header : relay.headers) {
    if (header.name.ends_with("-beta"))
      parts["settings"].get_object()[header.name] = header.value.front().text;
  }
  return fingerprint_of_parts(parts);
}

}  // namespace

Result<PlannedRelay> plan_relay(const Transcript& model, const ExternalPrices& prices, ExternalRelay relay) {
  const ModelDef& def = *model.model;
  if (!def.base_url && (def.api == ModelApi::kAnthropic) != (relay.api == ModelApi::kAnthropic)) {
    return Error{
        errors::kUsage,
        fmt::format("this is a request of the API {}, but the task's model \"{}\" has `api: {}`; name a "
                    "model of that provider",
                    name_of(relay.api), def.id, name_of(def.api))};
  }
  const bool leaves_tool_choice = !relay.body.contains("tool_choice");
  if (relay.api == def.api) {
    for (const auto& setting : model.settings) {
      if (!setting.value().is_null()) relay.body.insert(setting);
    }
  }
  relay.body.emplace("model", model.model_name);
  if (const std::string_view state = state_at_provider(relay.api, relay.body); !state.empty()) {
    return Error{
        errors::kUsage,
        fmt::format("`{}` relies on state that the provider keeps, which a replay could neither check "
                    "nor bring back; send the whole conversation with each request instead",
                    state)};
  }
  PlannedRelay plan{{.kind = StepKind::kModel,
                     .name = abbreviate(json_to_text(relay.body.at("model")), Limits::kNameBytes),
                     .arguments = std::move(relay.prompt),
                     .request = fingerprint_of_relay(relay)}};
  if (Json* choice = relay.body.if_contains("tool_choice");
      choice != nullptr && leaves_tool_choice && is_past_first_turn(relay.body))
    *choice = unforced_tool_choice(std::move(*choice));
  for (auto& member : relay.unmasked) relay.body[member.key()] = std::move(member.value());
  const auto request = std::make_shared<RelayedRequest>(RelayedRequest{def, std::move(relay.body)});
  request->model.api = relay.api;
  const ModelDef* priced = prices.priced_model(plan.step.name);
  request->model.price = priced != nullptr ? priced->price : std::nullopt;
  const auto transcript = std::make_shared<Transcript>(model);
  transcript->model = &request->model;
  transcript->model_name = plan.step.name;
  transcript->relayed = request;
  for (NamedPieces& header : relay.headers) {
    const auto is_same = [&](const NamedPieces& own) { return lowercase(own.name) == header.name; };
    if (std::ranges::none_of(model.headers, is_same)) transcript->headers.push_back(std::move(header));
  }
  plan.transcript = transcript;
  return plan;
}

}  // namespace perdure
