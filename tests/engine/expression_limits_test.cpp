#include <gtest/gtest.h>

#include "tests/engine/expression_scope.hpp"

namespace perdure {
namespace {

TEST(ExpressionLimits, NestingEndsAt64) {
  for (const auto& [open, close] : TextCases{
           {"(", ")"}, {"[", "]"}, {"{a: ", "}"}, {"not ", ""}, {"- ", ""}, {"trim(", ")"}, {"a[", "]"}}) {
    const auto nest = [&](std::size_t depth) {
      return Expression::parse(repeated_text(open, depth) + "x" + repeated_text(close, depth));
    };
    EXPECT_TRUE(nest(Limits::kNesting)) << open;
    EXPECT_TRUE(contains(nest(Limits::kNesting + 1).error().message, "deeper than 64"));
    EXPECT_FALSE(nest(100'000));
  }
}

TEST(ExpressionLimits, LongChainsUseNoStack) {
  const ObjectScope scope(json_of(R"({"a": null})"));
  EXPECT_EQ(outcome_of_expression(repeated_text("1+", 50'000) + "1", scope), "50001");
  EXPECT_EQ(outcome_of_expression(repeated_text("true and ", 50'000) + "false", scope), "false");
  EXPECT_EQ(outcome_of_expression(repeated_text("1 if false else ", 50'000) + "2", scope), "2");
  EXPECT_EQ(outcome_of_expression("default(a" + repeated_text(".b", 50'000) + ", 3)", scope), "3");
}

TEST(ExpressionLimits, TermsStartWithinTheFirstMiB) {
  EXPECT_TRUE(Expression::parse("1+" + std::string(Limits::kMiB - 3, ' ') + "1"));
  EXPECT_TRUE(
      contains(Expression::parse("1+" + std::string(Limits::kMiB - 2, ' ') + "1").error().message, "1 MiB"));
}

TEST(ExpressionLimits, ResultsEndAtThePayloadSize) {
  const ObjectScope scope = scope_with_text(Limits::kPayloadBytes - 1);
  EXPECT_TRUE(Expression::parse("text + 'x'")->evaluate(scope));
  for (const char* source : {"text + 'xx'", "[text]", "join([1, 2, 3, 4], text)"}) {
    EXPECT_TRUE(contains(outcome_of_expression(source, scope), "larger than 32 MiB")) << source;
  }
  const auto trims = [](std::size_t count) {
    return repeated_text("trim(", count) + "text" + std::string(count, ')');
  };
  EXPECT_TRUE(Expression::parse(trims(8))->evaluate(scope));
  EXPECT_TRUE(contains(outcome_of_expression(trims(9), scope), "more than 256 MiB"));
}

TEST(ExpressionLimits, ResultsEndAt128Levels) {
  const ObjectScope scope(json_of("{\"deep\":" + std::string(127, '[') + std::string(127, ']') + "}"));
  EXPECT_TRUE(Expression::parse("[deep]")->evaluate(scope));
  EXPECT_TRUE(contains(outcome_of_expression("[{a: deep}]", scope), "deeper than 128"));
  EXPECT_TRUE(value_template_from(json_of(R"(["{{ deep }}"])")).render(scope));
  EXPECT_FALSE(value_template_from(json_of(R"([["{{ deep }}"]])")).render(scope));
}

}  // namespace
}  // namespace perdure
