#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "engine/base/text.hpp"
#include "engine/expression/number.hpp"
#include "engine/expression/value.hpp"
#include "engine/schema/references.hpp"

namespace perdure {
namespace {

using SchemaStep = Result<void, SchemaError>;

constexpr auto kSchemaAnnotations =
    names("$anchor", "$comment", "$schema", "contentEncoding", "contentMediaType", "contentSchema", "default",
          "deprecated", "description", "discriminator", "example", "examples", "format", "id", "readOnly",
          "title", "writeOnly");
constexpr auto kSchemaKeywordsLeftOut =
    names("$dynamicAnchor", "$dynamicRef", "$recursiveAnchor", "$recursiveRef", "$vocabulary",
          "unevaluatedItems", "unevaluatedProperties");

// Gives each subschema a node when it is first named and fills it in later, so references need no recursion.
class SchemaCompiler {
 public:
  SchemaCompiler(const Json& root, std::deque<SchemaNode>& nodes) : root_(root), nodes_(nodes) {}

  SchemaStep compile() {
    node_for(root_);
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      node_ = &nodes_[i];
      schema_ = sources_[i];
      PERDURE_TRY(read_schema());
    }
    const SchemaNode* cycle = find_schema_cycle(nodes_);
    if (cycle == nullptr) return {};
    const auto source =
        std::ranges::find_if(known_, [&](const auto& entry) { return entry.second == cycle; });
    return fault(*source->first,
                 "this schema refers to itself without end; put the $ref under \"properties\" or \"items\"");
  }

 private:
  struct Keyword {
    std::string_view name;
    SchemaStep (*read)(SchemaCompiler&, const Json&);
  };
  static const std::vector<Keyword>& keywords();

  SchemaError fault(const Json& at, std::string message) const {
    SchemaError error{{}, std::move(message)};
    find_schema_path(root_, &at, error.path);
    return error;
  }

  SchemaError wrong(const Json& at, std::string_view wanted) const {
    return fault(at, fmt::format("\"{}\" takes {}, not {}", keyword_, wanted, describe_value(at)));
  }

  const SchemaNode* node_for(const Json& schema) {
    const auto [entry, fresh] = known_.emplace(&schema, nullptr);
    if (fresh) {
      entry->second = &nodes_.emplace_back();
      sources_.push_back(&schema);
    }
    return entry->second;
  }

  SchemaStep read_schema() {
    if (schema_->is_bool()) {
      node_->refuses_all = !schema_->get_bool();
      return {};
    }
    if (!schema_->is_object()) {
      return fault(*schema_, "expected a schema, such as {type: string}, got " + describe_value(*schema_));
    }
    for (const auto& member : schema_->get_object()) {
      keyword_ = member.key();
      if (keyword_.starts_with("x-") || std::ranges::count(kSchemaAnnotations, keyword_) > 0) continue;
      const auto keyword = std::ranges::find(keywords(), keyword_, &Keyword::name);
      if (keyword == keywords().end()) return unknown_keyword(member.value());
      PERDURE_TRY(keyword->read(*this, member.value()));
    }
    return {};
  }

  SchemaError unknown_keyword(const Json& value) const {
    if (std::ranges::count(kSchemaKeywordsLeftOut, keyword_) > 0) {
      return fault(value, fmt::format("the schema keyword \"{}\" is not supported", keyword_));
    }
    std::vector<std::string_view> known;
    for (const Keyword& keyword : keywords()) known.push_back(keyword.name);
    known.insert(known.end(), kSchemaAnnotations.begin(), kSchemaAnnotations.end());
    std::string advice = did_you_mean(keyword_, known);
    if (advice.empty()) advice = R"(; put a property under "properties", or start an annotation with "x-")";
    return fault(value, fmt::format("\"{}\" is not a schema keyword{}", abbreviate(keyword_, 60), advice));
  }

  // Reads a keyword's value into a member of the node, as that member's type requires.
  template <auto Member>
  static SchemaStep into(SchemaCompiler& self, const Json& value) {
    return self.read(value, self.node_->*Member);
  }
  template <auto Range, auto End>
  static SchemaStep into_range(SchemaCompiler& self, const Json& value) {
    return self.read(value, self.node_->*Range.*End);
  }
  template <auto Method>
  static SchemaStep by(SchemaCompiler& self, const Json& value) {
    return (self.*Method)(value);
  }

  SchemaStep read(const Json& value, const SchemaNode*& out) {
    out = node_for(value);
    return {};
  }

  SchemaStep read(const Json& value, SchemaNode::Nodes& out) {
    if (!value.is_array()) return wrong(value, "a list of schemas");
    if (value.get_array().empty() && &out != &node_->prefix_items) {
      return fault(value, fmt::format("\"{}\" needs at least one schema", keyword_));
    }
    for (const Json& item : value.get_array()) out.push_back(node_for(item));
    return {};
  }

  SchemaStep read(const Json& value, bool& out) const {
    if (!value.is_bool()) return wrong(value, "true or false");
    out = value.get_bool();
    return {};
  }

  SchemaStep read(const Json& value, std::size_t& out) const {
    const std::int64_t count = as_int64(value).value_or(-1);
    if (count < 0) return wrong(value, "a whole number from 0");
    out = static_cast<std::size_t>(count);
    return {};
  }

  SchemaStep read(const Json& value, SchemaNode::Names& out) const {
    if (!value.is_array()) return wrong(value, "a list of names, beside \"properties\"");
    for (const Json& name : value.get_array()) {
      if (!name.is_string()) return wrong(name, "names as strings");
      out.emplace_back(name.get_string());
    }
    return {};
  }

  Result<SchemaPattern, SchemaError> pattern_at(const Json& at, std::string_view source) const {
    auto pattern = SchemaPattern::compile(source);
    if (pattern) return *std::move(pattern);
    return fault(
        at, fmt::format("the pattern cannot be used ({}); lookbehind and backreferences are not supported",
                        pattern.error()));
  }

  SchemaStep read_pattern(const Json& value) {
    if (!value.is_string()) return wrong(value, "a string");
    PERDURE_ASSIGN(node_->pattern, pattern_at(value, value.get_string()));
    return {};
  }

  SchemaStep read_type_name(const Json& value) {
    if (value.is_null()) return fault(value, "write the type \"null\" in quotes");
    if (!value.is_string()) return wrong(value, "the name of a type, or a list of them");
    const std::string_view name = value.get_string();
    if (const auto type = from_name<SchemaType>(name)) {
      if (std::ranges::count(node_->types, *type) == 0) node_->types.push_back(*type);
      return {};
    }
    constexpr auto kTypes = names_of(SchemaType{});
    constexpr auto kPythonTypes = names("dict", "list", "str", "float", "int", "bool", "None");
    const auto python =
        static_cast<std::size_t>(std::ranges::find(kPythonTypes, name) - kPythonTypes.begin());
    std::string advice =
        did_you_mean(python < kTypes.size() ? kTypes[python] : name, {kTypes.begin(), kTypes.end()});
    if (advice.empty()) advice = fmt::format("; the types are {}", fmt::join(kTypes, ", "));
    return fault(value, fmt::format("\"{}\" is not a type{}", abbreviate(name, 60), advice));
  }

  SchemaStep read_type(const Json& value) {
    if (!value.is_array()) return read_type_name(value);
    if (value.get_array().empty()) return fault(value, "\"type\" needs at least one type");
    for (const Json& name : value.get_array()) PERDURE_TRY(read_type_name(name));
    return {};
  }

  SchemaStep read_const(const Json& value) {
    node_->choices.push_back({{canonical_json(value)}, abbreviate(to_json(value), 400)});
    return {};
  }

  SchemaStep read_enum(const Json& value) {
    if (!value.is_array()) return wrong(value, "a list of values");
    ValueChoice& choice = node_->choices.emplace_back();
    for (const Json& item : value.get_array()) choice.canonical.insert(canonical_json(item));
    choice.shown = "one of " + abbreviate(to_json(value), 400);
    return {};
  }

  // OpenAPI 3.0 and draft 4 make `minimum` exclusive with `exclusiveMinimum: true`.
  SchemaStep read_bound(const Json& value) {
    const bool exclusive = keyword_.starts_with("exclusive");
    const bool upper = keyword_.ends_with("aximum");
    if (exclusive && value.is_bool() && json_member(*schema_, upper ? "maximum" : "minimum") != nullptr)
      return {};
    if (!value.is_number()) return wrong(value, "a number");
    const Json* flag = json_member(*schema_, upper ? "exclusiveMaximum" : "exclusiveMinimum");
    node_->bounds.push_back({&value, upper, exclusive || (flag != nullptr && *flag == Json(true))});
    return {};
  }

  // Pydantic writes `gt`, `ge`, `lt` and `le` for a field that has a union type or a validator.
  SchemaStep read_short_bound(const Json& value) {
    if (!value.is_number()) return wrong(value, "a number");
    node_->bounds.push_back({&value, keyword_.starts_with('l'), keyword_.ends_with('t')});
    return {};
  }

  SchemaStep read_multiple(const Json& value) {
    if (!value.is_number() || exact_number(value) <= 0) return wrong(value, "a number above 0");
    node_->multiple_of = &value;
    return {};
  }

  // Before 2020-12, a list under `items` was the prefix and `additionalItems` the rest.
  SchemaStep read_items(const Json& value) {
    if (!value.is_array()) return read(value, node_->items);
    if (json_member(*schema_, "prefixItems") != nullptr)
      return wrong(value, "one schema beside \"prefixItems\"");
    if (const Json* rest = json_member(*schema_, "additionalItems")) node_->items = node_for(*rest);
    return read(value, node_->prefix_items);
  }

  SchemaStep read_unused_schema(const Json& value) {
    node_for(value);
    return {};
  }

  SchemaStep read_entry(std::string_view key, const Json& value) {
    if (keyword_ == "dependentRequired" || (keyword_ == "dependencies" && value.is_array())) {
      return read(value, node_->dependent_required.emplace_back(key, SchemaNode::Names()).second);
    }
    const SchemaNode* schema = node_for(value);
    if (keyword_ == "properties") {
      node_->properties.emplace(key, schema);
    } else if (keyword_ == "patternProperties") {
      PERDURE_ASSIGN(SchemaPattern pattern, pattern_at(value, key));
      node_->pattern_properties.emplace_back(std::move(pattern), schema);
    } else if (keyword_.starts_with("dependen")) {
      node_->dependent_schemas.emplace_back(key, schema);
    }
    return {};
  }

  SchemaStep read_entries(const Json& value) {
    if (!value.is_object()) return wrong(value, "a map");
    for (const auto& entry : value.get_object()) PERDURE_TRY(read_entry(entry.key(), entry.value()));
    return {};
  }

  SchemaStep read_id(const Json& value) {
    if (!value.is_string()) return wrong(value, "a string");
    if (schema_ == &root_ || value.get_string().starts_with('#')) return {};
    return fault(value,
                 R"("$id" is supported only at the top, since it would change what "#" means; remove it)");
  }

  SchemaStep read_reference(const Json& value) {
    const std::string target = value.is_string() ? percent_decoded_pointer(value.get_string()) : "";
    if (target != "#" && !target.starts_with("#/")) {
      return wrong(value, R"(a place in this schema, such as "#/$defs/Name")");
    }
    boost::json::error_code code;
    if (const Json* schema = root_.find_pointer(std::string_view(target).substr(1), code)) {
      return read(*schema, node_->reference);
    }
    const std::size_t slash = target.rfind('/');
    std::vector<std::string_view> siblings;
    const Json* parent = root_.find_pointer(std::string_view(target).substr(1, slash - 1), code);
    if (parent != nullptr && parent->is_object()) {
      for (const auto& member : parent->get_object()) siblings.emplace_back(member.key());
    }
    return fault(value, fmt::format("\"$ref\" points to \"{}\", which does not exist{}",
                                    abbreviate(repair_utf8(target), 100),
                                    did_you_mean(target.substr(slash + 1), siblings)));
  }

  const Json& root_;
  std::deque<SchemaNode>& nodes_;
  std::vector<const Json*> sources_;  // Of each node.
  std::unordered_map<const Json*, const SchemaNode*> known_;
  // What is being read.
  SchemaNode* node_ = nullptr;
  const Json* schema_ = nullptr;
  std::string_view keyword_;
};

const std::vector<SchemaCompiler::Keyword>& SchemaCompiler::keywords() {
  using Node = SchemaNode;
  using Self = SchemaCompiler;
  static const std::vector<Keyword> all{
      {"type", by<&Self::read_type>},
      {"nullable", into<&Node::nullable>},
      {"enum", by<&Self::read_enum>},
      {"const", by<&Self::read_const>},
      {"minimum", by<&Self::read_bound>},
      {"maximum", by<&Self::read_bound>},
      {"exclusiveMinimum", by<&Self::read_bound>},
      {"exclusiveMaximum", by<&Self::read_bound>},
      {"multipleOf", by<&Self::read_multiple>},
      {"multiple_of", by<&Self::read_multiple>},
      {"gt", by<&Self::read_short_bound>},
      {"ge", by<&Self::read_short_bound>},
      {"lt", by<&Self::read_short_bound>},
      {"le", by<&Self::read_short_bound>},
      {"minLength", into_range<&Node::length, &CountRange::least>},
      {"maxLength", into_range<&Node::length, &CountRange::most>},
      {"pattern", by<&Self::read_pattern>},
      {"items", by<&Self::read_items>},
      {"prefixItems", into<&Node::prefix_items>},
      {"additionalItems", by<&Self::read_unused_schema>},
      {"minItems", into_range<&Node::item_count, &CountRange::least>},
      {"maxItems", into_range<&Node::item_count, &CountRange::most>},
      {"uniqueItems", into<&Node::unique_items>},
      {"contains", into<&Node::contains>},
      {"minContains", into_range<&Node::contains_count, &CountRange::least>},
      {"maxContains", into_range<&Node::contains_count, &CountRange::most>},
      {"properties", by<&Self::read_entries>},
      {"patternProperties", by<&Self::read_entries>},
      {"additionalProperties", into<&Node::additional_properties>},
      {"propertyNames", into<&Node::property_names>},
      {"required", into<&Node::required>},
      {"minProperties", into_range<&Node::property_count, &CountRange::least>},
      {"maxProperties", into_range<&Node::property_count, &CountRange::most>},
      {"dependentRequired", by<&Self::read_entries>},
      {"dependentSchemas", by<&Self::read_entries>},
      {"dependencies", by<&Self::read_entries>},
      {"allOf", into<&Node::all_of>},
      {"anyOf", into<&Node::any_of>},
      {"oneOf", into<&Node::one_of>},
      {"not", into<&Node::negated>},
      {"if", into<&Node::condition>},
      {"then", into<&Node::then>},
      {"else", into<&Node::otherwise>},
      {"$id", by<&Self::read_id>},
      {"$ref", by<&Self::read_reference>},
      {"$defs", by<&Self::read_entries>},
      {"definitions", by<&Self::read_entries>},
  };
  return all;
}

}  // namespace

Result<void, SchemaError> compile_schema_nodes(const Json& schema, std::deque<SchemaNode>& nodes) {
  return SchemaCompiler(schema, nodes).compile();
}

}  // namespace perdure
