#include "engine/dag/secret_route.hpp"

#include <algorithm>

#include "engine/base/names.hpp"

namespace perdure {
namespace {

bool carries_secret(const Template& text) {
  return std::ranges::any_of(
      text.parts, [](const Template::Part& part) { return std::holds_alternative<SecretName>(part); });
}

bool carries_secret(const ValueTemplate& value) {
  if (const auto* text = std::get_if<Template>(&value.content)) return carries_secret(*text);
  if (const auto* list = std::get_if<ValueTemplate::List>(&value.content))
    return std::ranges::any_of(*list, [](const ValueTemplate& item) { return carries_secret(item); });
  const auto* map = std::get_if<ValueTemplate::Map>(&value.content);
  return map != nullptr &&
         std::ranges::any_of(*map, [](const auto& member) { return carries_secret(member.second); });
}

bool carries_secret(const HttpDef& request) {
  return carries_secret(request.url) || (request.body && carries_secret(*request.body)) ||
         std::ranges::any_of(request.headers,
                             [](const auto& header) { return carries_secret(header.second); });
}

bool is_free_argument(const Reference& reference, const Json& parameters) {
  if (reference.path.front() != "args") return false;
  const Json* schema = &parameters;
  for (std::size_t i = 1; i < reference.path.size() && schema != nullptr; ++i) {
    const Json* properties = json_member(*schema, "properties");
    schema = properties == nullptr ? nullptr : json_member(*properties, reference.path[i]);
  }
  return schema == nullptr ||
         std::ranges::none_of(names("enum", "const", "pattern"),
                              [&](std::string_view key) { return json_member(*schema, key) != nullptr; });
}

// A hole that is not first is percent-encoded, so it cannot end the host. One that is followed by a domain
// can therefore only choose a name within it.
bool lets_arguments_choose_host(const Template& url, const Json& parameters) {
  constexpr char kFree = ' ';  // No URL holds one.
  std::string outline;
  for (const Template::Part& part : url.parts) {
    const auto* hole = std::get_if<Expression>(&part);
    if (const auto* literal = std::get_if<std::string>(&part)) {
      outline += *literal;
    } else if (hole != nullptr && std::ranges::any_of(hole->references(), [&](const Reference& reference) {
                 return is_free_argument(reference, parameters);
               })) {
      if (outline.empty()) return true;
      outline += kFree;
    } else if (outline.empty()) {
      return false;  // It gives the scheme and the host.
    } else {
      outline += "fixed.domain";
    }
  }
  const std::size_t slashes = outline.find("//");
  if (slashes == std::string::npos) return false;  // That is an error already.
  std::string host = outline.substr(slashes + 2);
  host = host.substr(0, host.find_first_of("/?#"));
  host = host.substr(host.rfind('@') + 1);
  host = host.substr(0, host.find(':'));
  const std::size_t last = host.rfind(kFree);
  return last != std::string::npos && std::ranges::count(host.substr(last), '.') < 2;
}

}  // namespace

void check_secret_route(const DocField& entry, const ToolDef& tool) {
  const auto* request = std::get_if<HttpDef>(&tool.target);
  const bool always_asks = tool.approval && tool.approval->source() == "true";
  if (request == nullptr || always_asks || !carries_secret(*request) ||
      !lets_arguments_choose_host(request->url, tool.parameters))
    return;
  entry.error_at_key(
      R"(sends a secret to whichever host the model names. Write the host in "url", limit the argument with )"
      R"("enum" or "pattern", or add `approval: always`)");
}

}  // namespace perdure
