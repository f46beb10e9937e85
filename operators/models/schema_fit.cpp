#include "operators/models/schema_fit.hpp"

#include <algorithm>

#include "engine/base/names.hpp"
#include "operators/models/lenient_json.hpp"

namespace perdure {
namespace {

constexpr auto kUnions = names("anyOf", "oneOf", "allOf");
constexpr auto kRefusedAtRoot = names("anyOf", "oneOf", "allOf", "not", "enum");
constexpr auto kEnforcedFormats =
    names("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid");
constexpr auto kOpenAiBounds = names("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum",
                                     "multipleOf", "minLength", "maxLength", "minItems", "maxItems");
// These let a value be more than its type and properties say.
constexpr auto kWidening = names("$ref", "allOf", "nullable", "then", "else", "dependentRequired",
                                 "dependentSchemas", "minProperties", "patternProperties");
// OpenAI's limits, which also end a schema that refers to itself.
constexpr unsigned kDeepestFit = 10;
constexpr std::size_t kMostLiterals = 1000;
// Anthropic's.
constexpr std::size_t kMostOptionalMembers = 24;
constexpr std::size_t kMostUnions = 16;
constexpr unsigned kMostFittedNodes = 5000;
constexpr unsigned kMostBranches = 500;

// Null unless it names one of the root's definitions.
const Json* definition_named(const Json& root, std::string_view reference) {
  for (const std::string_view folder : {"$defs", "definitions"}) {
    const std::string prefix = "#/" + std::string(folder) + "/";
    if (reference.starts_with(prefix))
      return json_member(member_or_null(root, folder), reference.substr(prefix.size()));
  }
  return nullptr;
}

void describe_rest(JsonObject& schema, const JsonObject& rest) {
  if (rest.empty()) return;
  Json& description = schema["description"];
  const std::string before = description.is_string() ? json_to_text(description) + "\n\n" : "";
  description = before + "It must also fit: " + to_json(rest);
}

void add_alternative(JsonObject& properties, std::string_view name, const Json& schema) {
  const auto [known, is_new] = properties.emplace(name, schema);
  Json& merged = known->value();
  if (is_new || merged == schema) return;
  if (!merged.is_object() || merged.get_object().size() > 1 || !member_or_null(merged, "anyOf").is_array())
    merged = JsonObject{{"anyOf", JsonArray(1, merged)}};
  JsonArray& alternatives = merged.at("anyOf").get_array();
  if (std::ranges::count(alternatives, schema) == 0) alternatives.push_back(schema);
}

void gather_properties(const Json& root, const Json& branch, JsonObject& found, unsigned& nodes_left) {
  if (nodes_left == 0) return;
  --nodes_left;
  if (const JsonObject* properties = member_or_null(branch, "properties").if_object()) {
    for (const auto& property : *properties) add_alternative(found, property.key(), property.value());
  }
  if (const Json* target = definition_named(root, json_text(branch, "$ref")))
    gather_properties(root, *target, found, nodes_left);
  for (const std::string_view keyword : kUnions) {
    for (const Json& inner : list_or_empty(branch, keyword))
      gather_properties(root, inner, found, nodes_left);
  }
}

// Returns whether any pointed into a union of the root. They then point to where that is kept.
bool redirect_references(Json& value) {
  bool is_found = false;
  if (JsonArray* list = value.if_array()) {
    for (Json& item : *list) is_found |= redirect_references(item);
  } else if (JsonObject* members = value.if_object()) {
    for (auto& member : *members) is_found |= redirect_references(member.value());
    const std::string reference(json_text(value, "$ref"));
    const auto is_into = [&](std::string_view keyword) {
      return reference.starts_with("#/" + std::string(keyword) + "/");
    };
    if (std::ranges::none_of(kUnions, is_into)) return is_found;
    (*members)["$ref"] = "#/$defs/root_union" + reference.substr(1);
    return true;
  }
  return is_found;
}

bool allows_type(const JsonObject& schema, std::string_view name) {
  const Json* type = schema.if_contains("type");
  if (type == nullptr) return false;
  return type->is_array() ? std::ranges::count(type->get_array(), Json(name)) > 0 : *type == Json(name);
}

class OutputFitter {
 public:
  OutputFitter(const Json& root, SchemaDialect dialect) : root_(root), dialect_(dialect) {}

  std::optional<Json> fit(const Json& schema, unsigned depth) {
    if (!schema.is_object() || depth > kDeepestFit || ++nodes_ > kMostFittedNodes) return std::nullopt;
    JsonObject rest = schema.get_object();
    for (const std::string_view key : {"$schema", "$id", "$defs", "definitions", "$comment", "default"})
      rest.erase(key);
    if (const Json* same = stands_for(schema)) return fit_joined(*same, std::move(rest), depth);
    JsonObject fitted;
    for (const std::string_view key : {"type", "title", "description", "enum", "const"})
      move_member(rest, fitted, key);
    const bool fits = rest.contains("anyOf") || rest.contains("oneOf") ? fit_union(rest, fitted, depth)
                                                                       : fit_typed(rest, fitted, depth);
    unions_ += fitted.contains("anyOf") || (fitted.contains("type") && fitted["type"].is_array()) ? 1 : 0;
    const auto is_left = [&](std::string_view keyword) { return rest.contains(keyword); };
    if (!fits || std::ranges::any_of(kWidening, is_left) ||
        (dialect_ == SchemaDialect::kAnthropic && unions_ > kMostUnions))
      return std::nullopt;
    describe_rest(fitted, rest);
    return Json(std::move(fitted));
  }

 private:
  static void move_member(JsonObject& from, JsonObject& to, std::string_view key) {
    if (Json* value = from.if_contains(key)) to[key] = std::move(*value);
    from.erase(key);
  }

  const Json* stands_for(const Json& schema) const {
    const JsonArray& all = list_or_empty(schema, "allOf");
    if (json_member(schema, "$ref") == nullptr && all.size() == 1) return &all.front();
    return definition_named(root_, json_text(schema, "$ref"));
  }

  std::optional<Json> fit_joined(const Json& same, JsonObject own, unsigned depth) {
    own.erase(own.contains("$ref") ? "$ref" : "allOf");
    if (!same.is_object()) return std::nullopt;
    for (const auto& member : same.get_object()) {
      const bool is_words = member.key() == "title" || member.key() == "description";
      if (own.emplace(member.key(), member.value()).first->value() != member.value() && !is_words)
        return std::nullopt;
    }
    return fit(own, depth + 1);
  }

  bool fit_union(JsonObject& rest, JsonObject& fitted, unsigned depth) {
    if (fitted.contains("type") || rest.size() > 1 || !rest.begin()->value().is_array()) return false;
    JsonArray branches;
    for (const Json& branch : rest.begin()->value().get_array()) {
      std::optional<Json> each = fit(branch, depth + 1);
      if (!each) return false;
      branches.push_back(*std::move(each));
    }
    fitted["anyOf"] = std::move(branches);
    rest.clear();
    return true;
  }

  bool fit_typed(JsonObject& rest, JsonObject& fitted, unsigned depth) {
    if (fitted.contains("enum") || fitted.contains("const")) return fit_literals(fitted);
    if (!fitted.contains("type")) return false;
    if (allows_type(fitted, "object") && !fit_members(rest, fitted, depth)) return false;
    if (allows_type(fitted, "array")) {
      std::optional<Json> items = rest.contains("items") && !rest.contains("prefixItems")
                                      ? fit(rest.at("items"), depth + 1)
                                      : std::nullopt;
      if (!items) return false;
      fitted["items"] = *std::move(items);
      rest.erase("items");
    }
    keep_bounds(rest, fitted);
    return true;
  }

  // Anthropic's SDK leaves their type out, and OpenAI demands one.
  bool fit_literals(JsonObject& fitted) {
    const Json* listed = fitted.if_contains("enum");
    const JsonArray values =
        listed != nullptr && listed->is_array() ? listed->get_array() : JsonArray(1, fitted["const"]);
    literals_ += values.size();
    if (literals_ > kMostLiterals || std::ranges::any_of(values, &Json::is_structured)) return false;
    if (dialect_ == SchemaDialect::kAnthropic) {
      fitted.erase("type");
      return true;
    }
    if (std::ranges::all_of(values, &Json::is_string)) fitted.emplace("type", "string");
    return fitted.contains("type");
  }

  bool fit_members(JsonObject& rest, JsonObject& fitted, unsigned depth) {
    const Json* others = rest.if_contains("additionalProperties");
    const bool is_closed = others != nullptr && *others == false;
    const JsonObject given = make_map(rest["properties"]);
    const JsonArray required = make_list(rest["required"]);
    const auto is_given = [&](const Json& name) { return given.contains(json_to_text(name)); };
    optional_members_ += given.size() - std::min(given.size(), required.size());
    if ((!is_closed && (rest.contains("additionalProperties") || given.empty())) ||
        !std::ranges::all_of(required, is_given) ||
        optional_members_ > (dialect_ == SchemaDialect::kOpenAi ? 0 : kMostOptionalMembers))
      return false;
    JsonObject properties;
    for (const auto& property : given) {
      std::optional<Json> each = fit(property.value(), depth + 1);
      if (!each) return false;
      properties[property.key()] = *std::move(each);
    }
    fitted["properties"] = std::move(properties);
    move_member(rest, fitted, "required");
    fitted["additionalProperties"] = false;
    rest.erase("properties");
    rest.erase("additionalProperties");
    return true;
  }

  void keep_bounds(JsonObject& rest, JsonObject& fitted) const {
    if (const Json* format = rest.if_contains("format");
        format != nullptr && std::ranges::count(kEnforcedFormats, json_to_text(*format)) > 0)
      move_member(rest, fitted, "format");
    if (dialect_ == SchemaDialect::kOpenAi) {
      for (const std::string_view bound : kOpenAiBounds) {
        if (rest.contains(bound) && rest[bound].is_number()) move_member(rest, fitted, bound);
      }
      // It has no look-around.
      if (const Json* pattern = rest.if_contains("pattern");
          pattern != nullptr && json_to_text(*pattern).find("(?") == std::string::npos)
        move_member(rest, fitted, "pattern");
    } else if (const Json* least = rest.if_contains("minItems"); least != nullptr && *least == 1) {
      move_member(rest, fitted, "minItems");
    }
  }

  const Json& root_;
  SchemaDialect dialect_;
  unsigned nodes_ = 0;
  std::size_t literals_ = 0;
  std::size_t optional_members_ = 0;
  std::size_t unions_ = 0;
};

}  // namespace

Json fit_tool_schema(Json schema) {
  JsonObject& root = make_map(schema);
  root.emplace("type", "object");
  JsonObject rest;
  for (const std::string_view keyword : kRefusedAtRoot) {
    if (const Json* value = root.if_contains(keyword)) rest[keyword] = *value;
    root.erase(keyword);
  }
  if (rest.empty()) return schema;
  JsonObject found;
  unsigned nodes_left = kMostBranches;
  gather_properties(schema, rest, found, nodes_left);
  JsonObject& properties = make_map(root["properties"]);
  for (auto& property : found) properties.emplace(property.key(), std::move(property.value()));
  describe_rest(root, rest);
  if (redirect_references(schema))
    redirect_references(make_map(root["$defs"])["root_union"] = std::move(rest));
  return schema;
}

std::optional<Json> fit_output_schema(const Json& schema, SchemaDialect dialect) {
  std::optional<Json> fitted = OutputFitter(schema, dialect).fit(schema, 0);
  if (fitted && dialect == SchemaDialect::kOpenAi && json_text(*fitted, "type") != "object")
    return std::nullopt;
  return fitted;
}

}  // namespace perdure
