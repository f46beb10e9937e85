#include <gtest/gtest.h>

#include "tests/engine/expression_scope.hpp"

namespace perdure {
namespace {

ObjectScope template_scope() {
  return ObjectScope(json_of(R"({"n": 2, "none_": null, "list": [1, "a"], "sly": "{{ secrets.KEY }}"})"));
}

TEST(Templates, FillHolesOnce) {
  for (const auto& [source, text] : TextCases{{"", ""},
                                              {"a }} { b", "a }} { b"},
                                              {"{{n}} and {{ n + 1 }} ", "2 and 3 "},
                                              {"{{ none_ }} {{ list }}", R"(null [1,"a"])"},
                                              {"{{ '}}' }}", "}}"},
                                              {"{{ '{{' }} n }}", "{{ n }}"},
                                              {"{{ {a: {b: n}} }}", R"({"a":{"b":2}})"},
                                              {"{{{a: n}}}", R"({"a":2})"},
                                              {R"({"a":{{ n }}})", R"({"a":2})"},
                                              {"<{{ sly }}>", "<{{ secrets.KEY }}>"}}) {
    EXPECT_EQ(*Template::parse(source)->render(template_scope()), text) << source;
  }
  EXPECT_EQ(*Template::literal("{{ n }}").render(template_scope()), "{{ n }}");
}

TEST(Templates, PointAtTheirFaults) {
  for (const auto& [source, fault] :
       TextCases{{"ab {{ n", "7 expected \"}}\", but the text ends; for plain braces"},
                 {"{{ }}", "3 expected a value"},
                 {"{{.Name}}", "write {{ '{{' }}"},
                 {"{{ n }} {{ n | upper }}", "13 there are no filters"},
                 {"{{ secrets.A + 'x' }}", "3 a secret must stand alone"},
                 {"{{ secrets }}", "stand alone"},
                 {"{{ default(secrets.A, '') }}", "11 a secret must stand alone"}}) {
    const SyntaxError error = Template::parse(source).error();
    EXPECT_TRUE(contains(std::to_string(error.offset) + " " + error.message, fault));
  }
}

TEST(Templates, KeepSecretsAsHoles) {
  const Template text = *Template::parse("x {{ secrets.KEY }} {{ a.b }}");
  const std::vector<Reference> references = text.references();
  ASSERT_EQ(references.size(), 2U);
  EXPECT_EQ(references[0].path, (std::vector<std::string>{"secrets", "KEY"}));
  EXPECT_EQ(references[0].offset, 5U);
  EXPECT_EQ(references[1].offset, 23U);
  EXPECT_EQ(std::get<Expression>(text.parts[3]).source(), "a.b");
  EXPECT_TRUE(contains(text.render(template_scope()).error().message, "secrets.KEY cannot be used here"));
}

TEST(Templates, AWholeHoleKeepsItsType) {
  const auto value =
      value_template_from(json_of(R"({"a": "{{ n }}", "b": [" {{ n }}", "{{ list }}", 1, ""]})"));
  EXPECT_EQ(to_json(*value.render(template_scope())), R"({"a":2,"b":[" 2",[1,"a"],1,""]})");
  EXPECT_TRUE(contains(value.render(ObjectScope(Json())).error().message, "n is not defined"));
}

TEST(Templates, EndAtThePayloadSize) {
  const ObjectScope scope = scope_with_text(Limits::kPayloadBytes / 2);
  EXPECT_TRUE(Template::parse("{{ text }}{{ text }}")->render(scope));
  EXPECT_EQ(Template::parse("{{ text }}{{ text }}x")->render(scope).error().type, errors::kPayloadTooLarge);
  EXPECT_EQ(value_template_from(json_of(R"(["{{ text }}", "{{ text }}"])")).render(scope).error().type,
            errors::kPayloadTooLarge);
}

}  // namespace
}  // namespace perdure
