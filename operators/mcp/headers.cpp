#include "operators/mcp/headers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <set>

#include "engine/base/base64.hpp"
#include "engine/base/names.hpp"
#include "engine/base/text.hpp"
#include "engine/dag/ids.hpp"

namespace perdure {
namespace {

// Walks a schema beside the arguments. A marking counts only where `properties` alone lead to it.
class MarkedArguments {
 public:
  void walk(const Json& schema, const Json* value, bool is_property, bool is_reachable) {
    if (!schema.is_object()) return;
    for (const auto& member : schema.get_object()) {
      const std::string_view keyword = member.key();
      const Json& inner = member.value();
      if (keyword == "x-mcp-header") take_marking(schema, value, is_property && is_reachable);
      if (is_one_of(keyword, kMapsOfSchemas) && inner.is_object()) {
        for (const auto& entry : inner.get_object()) {
          walk(entry.value(), value != nullptr ? json_member(*value, entry.key()) : nullptr, true,
               is_reachable && keyword == "properties");
        }
      }
      if (is_one_of(keyword, kSchemasOrLists)) walk_aside(inner);
    }
  }

  Result<std::vector<std::string>, std::string> result() && {
    if (!problem_.empty()) return std::move(problem_);
    return std::move(headers_);
  }

 private:
  static constexpr auto kMapsOfSchemas =
      names("properties", "patternProperties", "dependentSchemas", "$defs", "definitions");
  static constexpr auto kSchemasOrLists =
      names("items", "prefixItems", "contains", "additionalProperties", "unevaluatedProperties",
            "unevaluatedItems", "propertyNames", "allOf", "anyOf", "oneOf", "not", "if", "then", "else");

  static bool is_one_of(std::string_view keyword, const auto& keywords) {
    return std::ranges::find(keywords, keyword) != keywords.end();
  }

  void walk_aside(const Json& schemas) {
    walk(schemas, nullptr, false, false);
    if (!schemas.is_array()) return;
    for (const Json& schema : schemas.get_array()) walk(schema, nullptr, false, false);
  }

  void take_marking(const Json& schema, const Json* value, bool is_in_place) {
    const std::string_view name = json_text(schema, "x-mcp-header");
    const std::string_view type = json_text(schema, "type");
    if (!is_header_name(name)) {
      problem_ = "an x-mcp-header is not a header's name";
    } else if (!is_in_place) {
      problem_ = "an x-mcp-header is not on a plain property";
    } else if (type != "string" && type != "integer" && type != "boolean") {
      problem_ = "an x-mcp-header is not on a string, an integer or a boolean";
    } else if (!names_.insert(lowercase(name)).second) {
      problem_ = "two properties have the same x-mcp-header";
    } else if (value != nullptr && !value->is_null()) {
      const std::string text = value->is_string() ? json_to_text(*value) : canonical_json(*value);
      headers_.push_back(fmt::format("Mcp-Param-{}: {}", name, encode_mcp_header_value(text)));
    }
  }

  std::set<std::string> names_;
  std::vector<std::string> headers_;
  std::string problem_;
};

}  // namespace

std::string encode_mcp_header_value(std::string_view text) {
  const bool is_plain =
      !text.empty() &&
      std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; }) &&
      trim(text) == text && !(text.starts_with("=?base64?") && text.ends_with("?="));
  return is_plain ? std::string(text) : fmt::format("=?base64?{}?=", encode_base64(text));
}

void add_mcp_routing_headers(const Json& message, std::vector<std::string>& headers) {
  const std::string_view method = json_text(message, "method");
  if (!method.empty()) headers.push_back(fmt::format("Mcp-Method: {}", method));
  if (method == "tools/call")
    headers.push_back("Mcp-Name: " +
                      encode_mcp_header_value(json_text(*json_member(message, "params"), "name")));
}

Result<std::vector<std::string>, std::string> mcp_argument_headers(const Json& tool, const Json& arguments) {
  MarkedArguments marked;
  if (const Json* schema = json_member(tool, "inputSchema")) marked.walk(*schema, &arguments, false, true);
  return std::move(marked).result();
}

}  // namespace perdure
