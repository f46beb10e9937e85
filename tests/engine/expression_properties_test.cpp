#include <bit>
#include <cmath>

#include "engine/base/text.hpp"
#include "tests/engine/expression_scope.hpp"
#include "tests/engine/seeded_property.hpp"

namespace perdure {
namespace {

TEST(Properties, DoublesSurviveJson) {
  EXPECT_TRUE(holds_for_all([] {
    const auto number =
        std::bit_cast<double>(*rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint64_t>()));
    RC_PRE(std::isfinite(number));
    RC_ASSERT(parse_json(to_json(number))->to_number<double>() == number);
  }));
}

TEST(Properties, AnyBytesSurviveJsonOnceRepaired) {
  EXPECT_TRUE(holds_for_all([](const std::string& bytes) {
    RC_ASSERT(json_to_text(*parse_json(to_json(Json(bytes)))) == repair_utf8(bytes));
  }));
}

TEST(Properties, TokensInAnyOrderGiveAValueOrAnError) {
  const std::vector<std::string> tokens{
      "a",       "a",  "1",    "-",     "+",    "/",      "%",     ".",        ".b",   "[",
      "]",       "(",  ")",    "{",     "}",    ",",      ":",     "'x'",      "'",    "\\",
      "==",      "<",  " in ", " not ", " if ", " else ", " and ", "default(", "min(", "tasks",
      "secrets", "{{", "}}",   "1e",    "null", "\xFF",   " "};
  const ObjectScope scope(json_of(R"({"a": {"b": [1, "2"]}})"));
  EXPECT_TRUE(holds_for_all([&] {
    // Every stretch is tried, because long ones are seldom valid.
    const auto drawn = *rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(tokens));
    for (std::size_t first = 0; first < drawn.size(); ++first) {
      std::string source = "{{ ";
      for (std::size_t i = first; i < std::min(first + 8, drawn.size()); ++i) {
        source += drawn[i];
        const auto parsed = Template::parse(source + " }}");
        if (!parsed) {
          RC_ASSERT(parsed.error().offset <= source.size() + 3);
        } else if (const auto text = parsed->render(scope); !text) {
          RC_ASSERT(text.error().type == errors::kExpression);
        }
      }
    }
  }));
}

}  // namespace
}  // namespace perdure
