#include "engine/base/masked_text.hpp"
#include "engine/dag/sensitivity.hpp"
#include "engine/expression/expression.hpp"
#include "engine/replay/fingerprint.hpp"
#include "tests/support/values.hpp"

namespace perdure {
namespace {

class ScopeWithMaskedText final : public Scope {
 public:
  const Json* root(std::string_view name) const override { return json_member(names_, name); }
  const Json* task_field(std::string_view, std::string_view) const override { return nullptr; }

 private:
  Json names_ = *parse_json(R"({"path": "/srv/***[masked:U]", "stars": "***[a](b)***",
      "row": {"path": "***[masked:U]", "n": 3}, "sizes": {"***[masked:U]": 1, "logs": 2}})");
};

TEST(MaskedText, NoExpressionAnswersForAMarker) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"path", "masked"},
      {"row", "masked"},
      {"json([path])", "masked"},
      {"path == '/srv/reports'", "masked"},
      {"path < 'z'", "masked"},
      {"'reports' in path", "masked"},
      {"'reports' in [row.path]", "masked"},
      {"'reports' in sizes", "masked"},
      {"default(sizes.reports, 0)", "masked"},
      {"default(row[path], 0)", "masked"},
      {"length(path)", "masked"},
      {"length(split(path, '/'))", "masked"},
      {"matches('a' + path, 'rep')", "masked"},
      {"row.n + sizes.logs", "5"},
      {"length(row)", "2"},
      {"['n' in row, 'm' in row, 'logs' in sizes]", "[true,false,true]"},
      {"path != '' and row != null", "true"},
      {"from_json(json(row)).n", "3"},
      {"upper(stars)", R"x("***[A](B)***")x"},
  };
  for (const auto& [source, expected] : cases) {
    const Result<Json> value = Expression::parse(source)->evaluate(ScopeWithMaskedText());
    const bool is_masked = !value && value.error().type == errors::kMaskedSecret &&
                           value.error().message.find("the value of U,") != std::string::npos;
    EXPECT_EQ(value ? to_json(*value) : (is_masked ? "masked" : value.error().message), expected) << source;
  }
}

TEST(MaskedText, HasTheFingerprintOfBareStars) {
  EXPECT_EQ(fingerprint_of_arguments(JsonArray{"Bearer ***[masked:T]", "***[masked:U#1f]"}),
            fingerprint_of_arguments(JsonArray{"Bearer ***", "***"}));
}

TEST(Sensitivity, OnlyAWordOrAPlaceUnderAHarmlessNameArePlain) {
  for (const char* value : {"production", "eu-west-1", "us-east-1a", "northamerica-northeast1",
                            "Europe/Berlin", "en_US.UTF-8", "WARNING"})
    EXPECT_TRUE(is_plain_setting("APP_ENV", value)) << value;
  for (const char* value :
       {"hunter22", "hunter2-is-secret", "my-cat-tom", "48151623", "xKqPzLmWvB", "a1b2c3d4",
        "correct-horse-battery-staple", "two words", "https://shop.example", "production\n"})
    EXPECT_FALSE(is_plain_setting("APP_ENV", value)) << value;
  for (const char* name : {"DB_PASSWORD", "PGPASS", "db_pw", "STRIPE_KEY", "GH_PAT", "BASIC_AUTH", "SECRETS"})
    EXPECT_FALSE(is_plain_setting(name, "production")) << name;
}

TEST(Sensitivity, ADoubtfulNameIsJudgedByItsValue) {
  EXPECT_TRUE(looks_like_a_credential("SHOP_KEY", "sk_live_Zq81xVw4"));
  for (const char* value : {"created_at", "https://login.example/a1", "/etc/shop/key.pem", "4096"})
    EXPECT_FALSE(looks_like_a_credential("SHOP_KEY", value)) << value;
}

TEST(Sensitivity, OnlySomeNamesLeaveNoDoubt) {
  for (const char* name : {"PAY_TOKEN", "PGPASSWORD", "OPENAI_API_KEY", "AWS_SECRET_ACCESS_KEY", "DB_PASS"})
    EXPECT_TRUE(names_a_secret(name)) << name;
  for (const char* name : {"MAX_TOKENS", "AUTH_URL", "SORT_KEY", "BYPASS", "REGION", "PWD"})
    EXPECT_FALSE(names_a_secret(name)) << name;
}

}  // namespace
}  // namespace perdure
