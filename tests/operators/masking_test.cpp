#include "engine/base/masked_text.hpp"
#include "operators/secrets/mask.hpp"
#include "operators/secrets/seal.hpp"
#include "tests/support/values.hpp"

namespace perdure {
namespace {

SecretMask mask_of_values(const std::vector<std::string>& values) {
  SecretNames secret_names;
  Environment::Variables variables;
  for (const std::string& value : values) {
    const std::string name = "S" + std::to_string(variables.size());
    variables[secret_names.secrets.emplace_back(name)] = value;
  }
  return {secret_names, variables};
}

TEST(Masking, GivesOneResultHoweverTheTextIsSplit) {
  struct Case {
    std::vector<std::string> secrets;
    std::string text;
    std::string masked;
  };
  const std::vector<Case> cases = {
      {{"hunter2"}, "a hunter2 hunter hunter2hunter2 hunt", "a *** hunter ****** hunt"},
      {{"a\"b/c d"}, R"(a"b/c d a\"b/c d a\"b\/c d)", "*** *** ***"},
      {{"a\"b/c d"}, "a%22b%2Fc%20d a%22b%2fc%20d a%22b%2Fc+d a%22b/c%20d", "*** *** *** ***"},
      {{"pä😀&s"}, R"(pä😀&s p\u00e4\ud83d\ude00&s pä😀\u0026s pä😀)", "*** *** *** pä😀"},
      {{"a\"b/c\n"}, R"(a\\\"b/c\\n a\\\"b\\\/c\\n a\\\\\\\"b/c\\\\n a\\u0022b/c\u000A)", "*** *** *** ***"},
      {{"pä😀&s"}, R"(p\\u00E4\\uD83D\\ude00&s \u0070%C3%a4😀%2526s p\u00e5😀&s)", R"(*** *** p\u00e5😀&s)"},
      {{R"(a\b\\c)"}, R"(a\b\\c a\\b\\\\c a\\\\b\\\\\\\\c a%5Cb\u005c\\c a\b\c)", R"(*** *** *** *** a\b\c)"},
      {{"50%25%"}, "50%25% 50%2525%25 50%25 5", "*** *** 50%25 5"},
      {{" a+b"}, "[+a%2Bb] [ a b]", "[***] [ a b]"},
      {{"ab\xFF\xE2z"}, "ab\xFF\xE2z ab%FF%E2z ab\uFFFD\uFFFDz", "*** *** ***"},
      {{"abcdef", "defghi"}, "-abcdefghi-", "-***-"},
      {{"abcd", "abcdefgh"}, "abcdefgh abcdefg", "*** ***efg"},
      {{"aaaa"}, "aaaaaaaaab", "***b"},
      {{"token\n"}, "[token]", "[***]"},
      {{"abc", "wxyz"}, "abc wxyz", "abc ***"},
      {{}, "é€😀\xFF\xE2\x82", "é€😀\uFFFD\uFFFD\uFFFD"},
  };
  for (const auto& [secrets, text, masked] : cases) {
    const SecretMask mask = mask_of_values(secrets);
    EXPECT_EQ(with_bare_markers(mask.apply(text)), masked);
    for (std::size_t size = 1; size <= text.size(); ++size) {
      StreamMask stream(mask);
      std::string joined;
      for (std::size_t at = 0; at < text.size(); at += size) joined += stream.feed(text.substr(at, size));
      EXPECT_EQ(joined + stream.finish(), mask.apply(text)) << "in pieces of " << size;
    }
  }
}

TEST(Masking, TakesShortApiKeysForPlaceholders) {
  const SecretMask mask({.api_keys = {"A", "B", "UNSET"}}, {{"A", "seven77"}, {"B", "eight888"}});
  EXPECT_EQ(mask.apply("seven77 eight888"), "seven77 ***[masked:B]");
}

TEST(Masking, CoversEveryValueThatTheEnvFileHasHadButPlainSettings) {
  Environment::Variables variables{{"PIN", "5678"}, {"STAGE", "production"}};
  variables.file_values = {{"PIN", {"1234", "5678"}}, {"GONE", {"Zq81xVw4Kd07"}}, {"STAGE", {"production"}}};
  EXPECT_EQ(SecretMask({.secrets = {"PIN"}}, variables).apply("1234 5678 Zq81xVw4Kd07 production"),
            "***[masked:PIN] ***[masked:PIN] ***[masked:GONE] production");
}

TEST(Masking, ASealRestoresOnlyTheTextThatItWasMadeOf) {
  const Environment::Variables variables{{"T", "Zq81/xVw4Kd07\"Hh52"}};
  const SecretMask mask({.secrets = {"T"}}, variables);
  for (const std::string text :
       {"is Zq81/xVw4Kd07\"Hh52", R"(["Zq81/xVw4Kd07\"Hh52"])", "?Zq81%2FxVw4Kd07%22Hh52"}) {
    const std::string sealed = seal_text(mask.apply(text), text, "dag", variables);
    EXPECT_EQ(unseal_text(sealed, "dag", variables), text);
    EXPECT_FALSE(unseal_text(sealed + "!", "dag", variables));
    EXPECT_FALSE(unseal_text(sealed, "other", variables));
    EXPECT_FALSE(unseal_text(sealed, "dag", {{"T", "another-long-value"}}));
    EXPECT_FALSE(unseal_text(mask.apply(text), "dag", variables));
  }
  EXPECT_EQ(seal_text("***[masked:T]", "hunter2", "dag", {{"T", "hunter2"}}), "***[masked:T]");
}

TEST(Masking, SeesThroughAnyJsonEscape) {
  const SecretMask mask = mask_of_values({"hunter2"});
  EXPECT_EQ(with_bare_markers(mask.apply_to_json_text(R"({"\u0068unter2": ["hunte\u00722!"]})")),
            R"({"***":["***!"]})");
  EXPECT_EQ(mask.apply_to_json_text(R"({"a":  "\u0068"})"), R"({"a":  "\u0068"})");
}

TEST(Masking, FindsASecretThatSpansThePartsOfAMessage) {
  Json parts = *parse_json(R"([{"type": "a", "text": "it is hu"}, {"type": "b", "in": [{"text": "nt"}]},
                               {"type": "c", "text": "er2, or hunter"}, {"type": "hunter2", "text": "3"}])");
  mask_of_values({"hunter2"}).apply_within(parts);
  EXPECT_EQ(with_bare_markers(to_json(parts)),
            R"([{"type":"a","text":"it is ***"},{"type":"b","in":[{"text":""}]},)"
            R"({"type":"c","text":", or hunter"},{"type":"***","text":"3"}])");
}

TEST(Masking, LeavesTheSeparateValuesOfAToolsResultApart) {
  const std::string result = R"(["12", "34", "\n"])";
  EXPECT_EQ(mask_of_values({"1234"}).apply_to_json_text(result), result);
}

TEST(Masking, HidesTheStartOfASecretWhoseWriterWasKilled) {
  const SecretMask mask = mask_of_values({"hunter2", "er2000"});
  for (const auto& [text, masked] :
       std::vector<std::pair<std::string, std::string>>{{"is hunter", "is ***"},
                                                        {R"(is hu\u00)", "is ***"},
                                                        {"is hun", "is hun"},
                                                        {"is hunter200", "is ***"},
                                                        {"hunter2 hunt.", "*** hunt."}}) {
    StreamMask stream(mask);
    const std::string start = stream.feed(text);
    EXPECT_EQ(with_bare_markers(start + stream.cut_off()), masked);
  }
}

}  // namespace
}  // namespace perdure
