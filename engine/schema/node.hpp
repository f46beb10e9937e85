#pragma once

// A compiled schema: a graph of nodes that point into the schema's JSON, which must outlive them.

#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/base/names.hpp"
#include "engine/schema/pattern.hpp"
#include "engine/schema/schema.hpp"

namespace perdure {

enum class SchemaType : std::uint8_t { kObject, kArray, kString, kNumber, kInteger, kBoolean, kNull };
constexpr auto names_of(SchemaType) {
  return names("object", "array", "string", "number", "integer", "boolean", "null");
}

struct CountRange {
  std::size_t least = 0;
  std::size_t most = std::numeric_limits<std::size_t>::max();
};

struct NumberBound {
  const Json* limit = nullptr;
  bool upper = false;
  bool exclusive = false;
};

// One `enum` or `const`.
struct ValueChoice {
  std::set<std::string> canonical;
  std::string shown;
};

struct SchemaNode {
  using Nodes = std::vector<const SchemaNode*>;
  using Names = std::vector<std::string_view>;

  bool refuses_all = false;
  bool nullable = false;
  std::vector<SchemaType> types;  // Empty for any.
  std::vector<ValueChoice> choices;

  std::vector<NumberBound> bounds;
  const Json* multiple_of = nullptr;

  CountRange length;
  std::optional<SchemaPattern> pattern;

  CountRange item_count;
  bool unique_items = false;
  Nodes prefix_items;
  const SchemaNode* items = nullptr;
  const SchemaNode* contains = nullptr;
  CountRange contains_count{1};

  CountRange property_count;
  Names required;
  std::map<std::string_view, const SchemaNode*> properties;
  std::vector<std::pair<SchemaPattern, const SchemaNode*>> pattern_properties;
  const SchemaNode* additional_properties = nullptr;
  const SchemaNode* property_names = nullptr;
  std::vector<std::pair<std::string_view, Names>> dependent_required;

  // These apply to the same value as this node does. They form no cycle.
  std::vector<std::pair<std::string_view, const SchemaNode*>> dependent_schemas;
  const SchemaNode* reference = nullptr;
  Nodes all_of;
  Nodes any_of;
  Nodes one_of;
  const SchemaNode* negated = nullptr;
  const SchemaNode* condition = nullptr;
  const SchemaNode* then = nullptr;
  const SchemaNode* otherwise = nullptr;
};

// The first node is the root.
Result<void, SchemaError> compile_schema_nodes(const Json& schema, std::deque<SchemaNode>& nodes);

// Keywords that need no subschema. Each gives what is wrong with the value, if anything.
using SchemaComplaint = std::optional<std::string>;
bool has_schema_type(const SchemaNode& node, const Json& value);
std::string expected_schema_types(const std::vector<SchemaType>& types, const Json& value);
SchemaComplaint check_value_choices(const SchemaNode& node, const Json& value, WorkBudget& budget);
SchemaComplaint check_number_keywords(const SchemaNode& node, const Json& number);
SchemaComplaint check_string_keywords(const SchemaNode& node, const Json& text, WorkBudget& budget);
SchemaComplaint check_count_range(CountRange range, std::size_t count, std::string_view noun);
SchemaComplaint check_unique_items(const JsonArray& items, WorkBudget& budget);

std::vector<std::string> check_schema_node(const SchemaNode& root, const Json& value);

}  // namespace perdure
