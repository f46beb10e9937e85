#include "engine/dag/secret_route.hpp"

#include <algorithm>
#include <string>

#include "engine/expression/regex.hpp"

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

// Matches the patterns that spell out a host, or all of it but a subdomain, from their ^ to where it ends.
Regex host_fixing_patterns() {
  const std::string dot = R"re((\\\.|\[\.\]))re";
  const std::string letter = R"re((\w|\\?-))re";
  const std::string words = "(" + letter + "|" + dot + ")+";
  const std::string group = R"re(\((\?:)?)re";
  const std::string choice = group + words + R"re((\|)re" + words + R"re()*\)\??)re";
  const std::string subdomain = R"re(\[(a-z|A-Z|0-9|\\[wd]|_|\\?[-.])+\]([+*]|\{[\d,]+\}))re";
  const std::string host =
      "(" + subdomain + dot + letter + "+" + dot + ")?(" + words + "|" + choice + R"re()+(:\d+)?)re";
  const std::string path = R"re((\\?/|)re" + group + R"re(\\?/\|\$\))($|[^?*{]))re";
  const std::string optional_path = group + R"re(\\?/\.\*\)\?\$$)re";
  return *Regex::compile(R"re(^\^()re" + host + R"re(\$$|http(s\??)?:(\\?/){2})re" + host + R"re((\$$|)re" +
                         path + "|" + optional_path + "))");
}

// Each of its alternatives must.
bool fixes_host(std::string_view pattern) {
  static const Regex kFixing = host_fixing_patterns();
  std::size_t start = 0;
  std::ptrdiff_t depth = 0;
  bool is_in_class = false;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const char c = pattern[at];
    if (c == '\\') {
      ++at;
    } else if (is_in_class || c == '[') {
      is_in_class = c != ']';
    } else if (c == '(' || c == ')') {
      depth += c == '(' ? 1 : -1;
    } else if (c == '|' && depth == 0) {
      if (!kFixing.found_in(pattern.substr(start, at - start))) return false;
      start = at + 1;
    }
  }
  return kFixing.found_in(pattern.substr(start));
}

bool is_free_argument(const Reference& reference, const Json& parameters) {
  if (reference.path.front() != "args") return false;
  const Json* schema = &parameters;
  for (std::size_t i = 1; i < reference.path.size() && schema != nullptr; ++i) {
    const Json* properties = json_member(*schema, "properties");
    schema = properties == nullptr ? nullptr : json_member(*properties, reference.path[i]);
  }
  if (schema == nullptr) return true;
  if (json_member(*schema, "enum") != nullptr || json_member(*schema, "const") != nullptr) return false;
  // A pattern says nothing of a number, which can be an address too.
  return json_text(*schema, "type") != "string" || !fixes_host(json_text(*schema, "pattern"));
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
      R"("enum" or with a string's "pattern" that fixes the host, such as ^https://shop[.]example/, or add )"
      "`approval: always`");
}

}  // namespace perdure
