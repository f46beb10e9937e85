#include "engine/schema/schema.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "tests/engine/expression_scope.hpp"

namespace perdure {
namespace {

std::string schema_verdict(const Json& schema, const Json& value) {
  const auto compiled = Schema::compile(schema);
  if (!compiled)
    return fmt::format("/{}: {}", fmt::join(compiled.error().path, "/"), compiled.error().message);
  return fmt::format("{}", fmt::join(compiled->check(value), " | "));
}

void expect_schema_verdicts(std::string_view schema, TextCases cases) {
  for (const auto& [value, verdict] : cases)
    EXPECT_EQ(schema_verdict(json_of(schema), json_of(value)), verdict) << value;
}

Json schema_with_pattern(std::string_view pattern) { return JsonObject{{"pattern", Json(pattern)}}; }

TEST(Schemas, TellAModelWhatToChange) {
  expect_schema_verdicts(
      R"({"type": "object", "additionalProperties": false, "required": ["amount"], "properties": {
      "amount": {"type": "number", "exclusiveMinimum": 0}, "unit": {"enum": ["kg", 1]},
      "lines": {"items": {"properties": {"id": {"type": "integer"}}}}}})",
      {{R"({"amount": 1, "unit": 1.0, "lines": [{"id": 2.0}]})", ""},
       {R"({"amount": "ten"})", R"(amount: expected a number, got the string "ten")"},
       {R"({"amout": 1})", R"(amount: is required | amout: is not a known property; did you mean "amount"?)"},
       {R"({"amount": 0, "unit": "g"})",
        R"(amount: expected more than 0, got 0 | unit: expected one of ["kg",1], got "g")"},
       {R"({"amount": 1, "lines": [{}, {"id": 1.5}]})",
        "lines[1].id: expected an integer, got the number 1.5"},
       {"[]", "expected an object, got an array"}});
  EXPECT_TRUE(Schema().check("anything").empty());
}

TEST(Schemas, TakeWhatPydanticWrites) {
  expect_schema_verdicts(
      R"x({"$ref": "#/$defs/Order", "$defs": {
      "Cat": {"type": "object", "properties": {"kind": {"const": "cat"}, "lives": {"type": "integer", "ge": 1, "lt": 10}}},
      "Dog": {"type": "object", "title": "Dog", "properties": {"kind": {"const": "dog"}}},
      "Order": {"type": "object", "x-a": 1, "properties": {
        "price": {"anyOf": [{"type": "number"}, {"type": "string", "pattern": "^(?!^[-+.]*$)[+-]?0*\\d*\\.?\\d*$"}]},
        "pet": {"discriminator": {"propertyName": "kind"}, "oneOf": [{"$ref": "#/$defs/Cat"}, {"$ref": "#/$defs/Dog"}]},
        "parts": {"default": [], "items": {"$ref": "#/$defs/Order"}},
        "at": {"anyOf": [{"type": "array", "prefixItems": [{"type": "string", "format": "date"}], "items": false},
                         {"type": "null"}]}}}}})x",
      {{R"({"price": "1.5", "pet": {"kind": "cat", "lives": 1}, "parts": [{"at": null}, {"at": ["x"]}]})",
        ""},
       {R"({"parts": [{"pet": {"kind": "cat", "lives": 10}}]})",
        "parts[0].pet.lives: expected less than 10, got 10"},
       {R"({"pet": {"kind": "eel"}})",
        R"(pet: matches none of the alternatives: (kind: expected "cat", got "eel"))"
        R"( or (kind: expected "dog", got "eel"))"},
       {R"({"at": 1})", "at: expected an array or null, got the number 1"},
       {R"({"at": ["x", 1]})", "at[1]: no value is allowed here"}});
}

TEST(Schemas, TakeNewerAndOlderForms) {
  expect_schema_verdicts(R"({"type": "number", "nullable": true, "minimum": 1, "exclusiveMinimum": true})",
                         {{"null", ""}, {"2", ""}, {"1", "expected more than 1, got 1"}});
  expect_schema_verdicts(
      R"({"dependentRequired": {"a": ["b"]}, "dependentSchemas": {"b": {"maxProperties": 2}},
                             "propertyNames": {"maxLength": 1}})",
      {{R"({"a": 1})", R"(b: is required with "a")"},
       {R"({"a": 1, "b": 1, "c": 1})", "expected at most 2 keys, got 3"},
       {R"({"cc": 1})", "cc: this key is not allowed: expected at most 1 character, got 2"}});
  expect_schema_verdicts(R"({"contains": {"const": 1}, "minContains": 0, "maxContains": 1})",
                         {{"[]", ""}, {"[1, 1]", R"(expected at most 1 "contains"-matching item, got 2)"}});
  expect_schema_verdicts(
      R"({"$ref": "#/$defs/a%20b~1", "maximum": 9007199254740992, "$defs": {"a b/": {"minimum": 1}}})",
      {{"0", "expected at least 1, got 0"},
       {"9007199254740993", "expected at most 9007199254740992, got 9007199254740993"}});
}

TEST(Schemas, MultiplesAreDecimal) {
  expect_schema_verdicts(R"({"multipleOf": 0.01})", {{"19.99", ""},
                                                     {"-0.07", ""},
                                                     {"0", ""},
                                                     {"1e308", ""},
                                                     {"19.999", "expected a multiple of 0.01, got 19.999"}});
  expect_schema_verdicts(R"({"multipleOf": 0.8})", {{"4", ""}, {"2", "expected a multiple of 0.8, got 2"}});
  expect_schema_verdicts(R"({"multipleOf": 3})",
                         {{"18446744073709551615", ""}, {"1e30", "expected a multiple of 3, got 1e+30"}});
}

TEST(Schemas, PatternsAreJavaScripts) {
  struct Case {
    std::string_view pattern, good, bad;
  };
  constexpr std::string_view kEmail =
      R"(^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$)";
  constexpr std::string_view kDecimal =
      R"(^(?!^[-+.]*$)[+-]?0*(?:\d{0,3}|(?=[\d.]{1,6}0*$)\d{0,3}\.\d{0,2}0*$)$)";
  for (const Case& c :
       std::initializer_list<Case>{{kEmail, "a.b@c.example", "a..b@c.example"},
                                   {kEmail, "a@c.example", ".a@c.example"},
                                   {kDecimal, "-123.450", "1.234"},
                                   {kDecimal, "007", "+."},
                                   {R"(^P(?=\d|T\d)(\d+D)?(T(?=\d)(\d+H)?)?$)", "P1DT2H", "P1DT"},
                                   {"é(?!a)", "éa éb", "éa"},
                                   {"^(?=a)(a*)*?b{2,}$", "aabbb", "aab"},
                                   {"^a{0,2000}$", "aaa", "ab"},
                                   {"^a{01,02}$", "aa", "a{01,02}"},
                                   {"^a{0,9999999999}$", "aaa", "ab"},
                                   {"^(ab,){0,5000}$", "ab,ab,", "ab,a"},
                                   {R"(^(?=.)[\w-.]+[\p{L}-_][:a:]$)", "a-.-:", "a/-:"},
                                   {R"(^(?=.)[^\uD800-\uDFFF]\v$)", "😀\v", "a\n"},
                                   {R"(^?(?!b)\b+(?<$x>\p{Script=Greek}|a)$)", "a", "a\n"},
                                   {"^(?=a)a{,2}$", "a{,2}", "aa"},
                                   {R"(^(?=.)[[:digit:]\s]+$)", "1\u00a0", "d ]"},
                                   {R"(^(?=.)[]a]\012$)", "]\n", "]12"},
                                   {R"(^[\u00e0-\u00ff]\ud83d\ude00\u{41}$)", "é😀A", "e😀A"},
                                   {R"(^(?<x>\s)[^]\S$)", "\u00a0\nx", " x\u00a0"}}) {
    EXPECT_EQ(schema_verdict(schema_with_pattern(c.pattern), Json(c.good)), "") << c.pattern;
    EXPECT_TRUE(contains(schema_verdict(schema_with_pattern(c.pattern), Json(c.bad)), "expected a match"))
        << c.bad;
  }
}

TEST(Schemas, FaultsInASchemaAreRefusedWithTheirPlace) {
  for (const auto& [schema, fault] :
       TextCases{{R"({"requried": []})",
                  R"(/requried: "requried" is not a schema keyword; did you mean "required"?)"},
                 {R"({"order": {"type": "string"}})", R"(under "properties")"},
                 {R"({"properties": {"a": {"type": "strng"}}})",
                  R"(/properties/a/type: "strng" is not a type; did you mean "string"?)"},
                 {R"({"type": "int"})", R"(did you mean "integer"?)"},
                 {R"({"type": ["string", null]})", "/type/1: write"},
                 {R"({"properties": {"a": "string"}})", "/properties/a: expected a schema"},
                 {R"({"required": true})", "a list of names"},
                 {R"({"minLength": -1})", "whole number"},
                 {R"({"multipleOf": 0})", "above 0"},
                 {R"({"pattern": "a{2}{3}"})", "/pattern: the pattern cannot be used"},
                 {R"({"anyOf": []})", "at least one"},
                 {R"({"unevaluatedProperties": false})", "not supported"},
                 {R"({"pattern": "(?<=a)b"})", "/pattern: "},
                 {R"({"pattern": "(?=a"})", "/pattern: "},
                 {R"({"pattern": "(a)\\1"})", "backreferences"},
                 {R"({"$ref": "other.json"})", "a place in this schema"},
                 {R"({"items": {"$id": "b"}})", "only at the top"},
                 {R"({"$ref": "#/$defs/Ordr", "$defs": {"Order": {}}})", R"(did you mean "Order"?)"},
                 {R"({"$ref": "#"})", "refers to itself"},
                 {R"({"$defs": {"a": {"not": {"anyOf": [{"$ref": "#/$defs/a"}]}}}})",
                  "/$defs/a: this schema refers to itself"}}) {
    EXPECT_TRUE(contains(schema_verdict(json_of(schema), Json()), fault));
  }
}

// Definitions 0 to `count`, each but the last made by putting a reference to the next into `shape`.
Json schema_chain(std::string_view shape, int count) {
  std::string definitions;
  for (int i = 0; i < count; ++i) {
    const std::string next = fmt::format(R"({{"$ref": "#/$defs/{}"}})", i + 1);
    definitions += fmt::format(R"("{}": {},)", i, fmt::format(fmt::runtime(shape), next));
  }
  return json_of(fmt::format(R"({{"$ref": "#/$defs/0", "$defs": {{{} "{}": {{"type": "string"}}}}}})",
                             definitions, count));
}

TEST(SchemaLimits, ExponentialNestsGetARealVerdict) {
  for (const char* shape : {R"({{"anyOf": [{0}, {0}]}})", R"({{"allOf": [{0}, {0}]}})"}) {
    const Json schema = schema_chain(shape, 100);
    EXPECT_EQ(schema_verdict(schema, "text"), "");
    const std::string verdict = schema_verdict(schema, 1);
    EXPECT_TRUE(contains(verdict, shape[4] == 'n' ? "none of the alternatives" : "expected a string"));
  }
}

TEST(SchemaLimits, TooMuchWorkFailsClosedEvenUnderNot) {
  EXPECT_EQ(schema_verdict(schema_chain("{0}", 510), "text"), "");
  EXPECT_TRUE(contains(schema_verdict(schema_chain("{0}", 511), "text"), "too much work"));
  EXPECT_TRUE(contains(schema_verdict(schema_chain(R"({{"not": {0}}})", 10'001), 1), "too much work"));
  const Json slow = JsonObject{{"not", schema_with_pattern("(?=.*b)a")}};
  EXPECT_TRUE(contains(schema_verdict(slow, Json(std::string(5'000, 'a'))), "too much work"));
}

TEST(SchemaLimits, BacktrackingAndHugeCountsAreBounded) {
  const Json as(std::string(100, 'a'));
  EXPECT_TRUE(contains(schema_verdict(schema_with_pattern("^(?=a)(a|aa)+b"), as), "too much work"));
  EXPECT_TRUE(contains(schema_verdict(schema_with_pattern("(((a|b){999}){999}){999}"), as), "too much work"));
  EXPECT_TRUE(contains(schema_verdict(schema_with_pattern("a{70000}"), as), "expected a match"));
  const Json bounded = schema_with_pattern("^.{1,70000}$");
  EXPECT_EQ(schema_verdict(bounded, Json(std::string(70'000, 'a'))), "");
  EXPECT_NE(schema_verdict(bounded, Json(std::string(70'001, 'a'))), "");
}

TEST(SchemaLimits, LargeValuesAreChecked) {
  const std::string text(Limits::kMiB, 'a');
  EXPECT_EQ(schema_verdict(schema_with_pattern("^(a|b)*$"), Json(text)), "");
  EXPECT_EQ(schema_verdict(schema_with_pattern("^(?!.*b)[a-z]+$"), Json(text)), "");
  EXPECT_LT(schema_verdict(schema_with_pattern("^(a+)+b$"), Json(text)).size(), 200U);
  EXPECT_EQ(schema_verdict(json_of(R"({"anyOf": [{"type": "array", "items": {"$ref": "#"}}]})"),
                           json_of(std::string(128, '[') + std::string(128, ']'))),
            "");
  JsonArray numbers;
  for (int i = 0; i < 50'000; ++i) numbers.emplace_back(i);
  EXPECT_EQ(schema_verdict(json_of(R"({"uniqueItems": true})"), numbers), "");
  const auto problems = Schema::compile(json_of(R"({"items": {"type": "string"}})"))->check(numbers);
  ASSERT_EQ(problems.size(), 11U);
  EXPECT_TRUE(contains(problems.back(), "more problems"));
}

}  // namespace
}  // namespace perdure
