#include <gtest/gtest.h>

#include <limits>

#include "engine/base/json_surrogates.hpp"
#include "tests/engine/expression_scope.hpp"

namespace perdure {
namespace {

TEST(JsonText, WritesEveryByteAlikeAtEveryPlaceOfALongText) {
  for (int byte = 0; byte < 256; ++byte) {
    const std::string alone = to_json(Json(std::string(1, static_cast<char>(byte))));
    for (std::size_t place = 0; place < 20; ++place) {
      const std::string text = std::string(19, 'a').insert(place, 1, static_cast<char>(byte));
      const std::string written = std::string(19, 'a').insert(place, alone.substr(1, alone.size() - 2));
      ASSERT_EQ(to_json(Json(text)), '"' + written + '"') << byte << " at " << place;
    }
  }
}

TEST(JsonText, KeepsValuesExactly) {
  for (const char* text :
       {"19.99", "0.1", "5e-324", "1.7976931348623157e+308", "1e+20", "-9223372036854775808",
        "18446744073709551615", R"("é\n\"\\\u0000")", R"({"b":[true,null],"a":{}})"}) {
    EXPECT_EQ(to_json(json_of(text)), text);
  }
  for (const auto& [text, written] : TextCases{{"85.0", "85"},
                                               {"-0", "0"},
                                               {" 1E2 ", "100"},
                                               {R"("\ud83d\ude00")", R"("😀")"},
                                               {R"({"a":1,"a":2})", R"({"a":2})"},
                                               {"[0.30000000000000000000000001]", "[0.3]"}}) {
    EXPECT_EQ(to_json(json_of(text)), written);
  }
}

TEST(JsonText, HalfASurrogatePairIsTheReplacementCharacter) {
  for (const auto& [text, written] : TextCases{{R"("cut \ud83d")", "\"cut \uFFFD\""},
                                               {R"("\uDE00a")", "\"\uFFFDa\""},
                                               {R"("\ud83d\u0041")", "\"\uFFFDA\""},
                                               {R"("\ud83d\ud83d\ude00\ude00")", "\"\uFFFD😀\uFFFD\""},
                                               {R"({"\ud83d":"\\ud83d"})", "{\"\uFFFD\":\"\\\\ud83d\"}"}}) {
    EXPECT_EQ(to_json(json_of(text)), written);
    EXPECT_FALSE(parse_strict_json(text)) << text;
  }
  EXPECT_TRUE(contains(parse_json(R"(["\ud83d", ])").error().message, "column 12"));
  EXPECT_FALSE(parse_json(R"("\ud83)"));
}

TEST(JsonText, RefusesWithAPosition) {
  for (const auto& [text, fault] : TextCases{{" ", "empty"},
                                             {"[1,\n ]", "line 2, column 2"},
                                             {"{} x", "column 4"},
                                             {"[1", "line 1"},
                                             {"NaN", "line 1"},
                                             {"\"\xFF\"", "line 1"},
                                             {"18446744073709551616", "exactly"},
                                             {"[-9223372036854775809]", "exactly"},
                                             {"1e999", "exactly"}}) {
    const auto parsed = parse_json(text);
    ASSERT_FALSE(parsed) << text;
    EXPECT_TRUE(contains(parsed.error().message, fault));
  }
}

TEST(JsonText, NestingEndsAt64) {
  EXPECT_EQ(json_nesting(*parse_json(std::string(64, '[') + std::string(64, ']'))), 64U);
  EXPECT_TRUE(
      contains(parse_json(std::string(65, '[') + std::string(65, ']')).error().message, "deeper than 64"));
}

TEST(JsonText, WritesOnlyWhatItCanRead) {
  EXPECT_EQ(to_json(std::numeric_limits<double>::infinity()), "null");
  EXPECT_EQ(to_json(std::numeric_limits<double>::quiet_NaN()), "null");
  EXPECT_EQ(to_json("a\xFF"), "\"a\uFFFD\"");
}

TEST(JsonText, HasACanonicalAndAPrettyForm) {
  const Json value = json_of(R"({"é": [], "b": [85.0], "B": {"y": 1, "x": 2}})");
  EXPECT_EQ(canonical_json(value), R"({"B":{"x":2,"y":1},"b":[85],"é":[]})");
  EXPECT_EQ(to_pretty_json(json_of(R"({"a": [1], "b": {}})")), "{\n  \"a\": [\n    1\n  ],\n  \"b\": {}\n}");
}

}  // namespace
}  // namespace perdure
