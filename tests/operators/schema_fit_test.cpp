#include "operators/models/schema_fit.hpp"

#include <gtest/gtest.h>

#include "tests/support/values.hpp"

namespace perdure {
namespace {

std::string fitted_output(std::string_view schema, SchemaDialect dialect) {
  const std::optional<Json> fitted = fit_output_schema(json_of(schema), dialect);
  return fitted ? canonical_json(*fitted) : "none";
}

TEST(SchemaFit, AToolsSchemaWithNoUnionAtItsRootIsLeftAlone) {
  const Json schema = json_of(R"({"type": "object", "properties": {"a": {"anyOf": [{"type": "null"}]}}})");
  EXPECT_EQ(to_json(fit_tool_schema(schema)), to_json(schema));
}

TEST(SchemaFit, AUnionAtAToolsRootGivesItsPropertiesAndGoesIntoTheDescription) {
  const Json fitted = fit_tool_schema(json_of(R"({
    "description": "A page.", "properties": {"id": {"type": "string"}},
    "$defs": {"move": {"properties": {"verb": {"const": "move"}, "to": {"type": "string"}}, "$ref": "#/$defs/move"}},
    "oneOf": [{"properties": {"verb": {"const": "drop"}, "id": {"type": "integer"}}}, {"$ref": "#/$defs/move"}]})"));
  EXPECT_EQ(
      canonical_json(fitted.at("properties")),
      R"({"id":{"type":"string"},"to":{"type":"string"},"verb":{"anyOf":[{"const":"drop"},{"const":"move"}]}})");
  EXPECT_EQ(json_member(fitted, "oneOf"), nullptr);
  EXPECT_EQ(fitted.at("type"), "object");
  EXPECT_TRUE(json_text(fitted, "description").starts_with("A page.\n\nIt must also fit: {\"oneOf\":"));
}

TEST(SchemaFit, AReferenceIntoTheRootsUnionStillLeadsToItsSchema) {
  const Json fitted = fit_tool_schema(json_of(R"({"anyOf": [
    {"properties": {"a": {"type": "string"}}}, {"properties": {"b": {"$ref": "#/anyOf/0/properties/a"}}}]})"));
  EXPECT_EQ(to_json(fitted.at_pointer(json_text(fitted.at_pointer("/properties/b"), "$ref").substr(1))),
            R"({"type":"string"})");
}

TEST(SchemaFit, AnOutputSchemaIsClosedAndKeepsWhatEachProviderEnforces) {
  struct Row {
    const char* schema;
    const char* anthropic;
    const char* openai;
  };
  const std::vector<Row> rows{
      {R"({"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}, "required": ["n"]})",
       R"({"additionalProperties":false,"properties":{"n":{"description":"It must also fit: {\"minimum\":1}",)"
       R"("type":"integer"}},"required":["n"],"type":"object"})",
       R"({"additionalProperties":false,"properties":{"n":{"minimum":1,"type":"integer"}},"required":["n"],)"
       R"("type":"object"})"},
      {R"({"type": "object", "properties": {"a": {"$ref": "#/$defs/a", "title": "A"}}, "required": ["a"],
           "$defs": {"a": {"title": "B", "oneOf": [{"enum": ["x"]}, {"type": "null"}]}}})",
       R"({"additionalProperties":false,"properties":{"a":{"anyOf":[{"enum":["x"]},{"type":"null"}],"title":"A"}},)"
       R"("required":["a"],"type":"object"})",
       R"({"additionalProperties":false,"properties":{"a":{"anyOf":[{"enum":["x"],"type":"string"},{"type":"null"}],)"
       R"("title":"A"}},"required":["a"],"type":"object"})"},
      // To require it would make the model invent a value.
      {R"({"type": "object", "properties": {"a": {"type": "string"}}})",
       R"({"additionalProperties":false,"properties":{"a":{"type":"string"}},"required":[],"type":"object"})",
       "none"},
      {R"({"type": "array", "items": {"type": "string", "format": "date"}})",
       R"({"items":{"format":"date","type":"string"},"type":"array"})", "none"},
      // To enforce the rest of these would rule out answers that they allow.
      {R"({"type": "object", "properties": {"a": {"type": "string", "nullable": true}}, "required": ["a"]})",
       "none", "none"},
      {R"({"type": "object", "properties": {"a": {"type": "boolean"}}, "required": ["a"], "if": {}, "then": {"required": ["b"]}})",
       "none", "none"},
      {R"({"type": "object"})", "none", "none"},
      {R"({"type": "object", "additionalProperties": {"type": "number"}})", "none", "none"},
      {R"({"type": "object", "properties": {"a": {}}, "required": ["a"]})", "none", "none"},
      {R"({"$ref": "#/$defs/a", "$defs": {"a": {"type": "object", "properties": {"a": {"$ref": "#/$defs/a"}},
           "required": ["a"]}}})",
       "none", "none"},
  };
  for (const Row& row : rows) {
    EXPECT_EQ(fitted_output(row.schema, SchemaDialect::kAnthropic), row.anthropic) << row.schema;
    EXPECT_EQ(fitted_output(row.schema, SchemaDialect::kOpenAi), row.openai) << row.schema;
  }
}

}  // namespace
}  // namespace perdure
