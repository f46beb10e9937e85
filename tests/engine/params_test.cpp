#include "engine/dag/params.hpp"

#include "tests/engine/dag_files.hpp"

namespace perdure {
namespace {

Result<JsonObject> resolve_sample_params(const JsonObject& given) {
  return resolve_params(valid_dag("params: {who: null, zip: '1', count: 1, dry: false, ids: [], tags: {}}\n"
                                  "tasks: {a: {value: 1}}"),
                        given);
}

TEST(Params, DefaultsFillWhatIsNotGiven) {
  EXPECT_EQ(Json(*resolve_sample_params({{"count", 2.5}, {"who", 7}})),
            json_of(R"({"who": 7, "zip": "1", "count": 2.5, "dry": false, "ids": [], "tags": {}})"));
}

TEST(Params, TextIsReadAsTheTypeOfTheDefault) {
  const auto params = resolve_sample_params({{"who", "12"},
                                             {"zip", "007 {{ secrets.X }}"},
                                             {"count", " -3 "},
                                             {"dry", "yes"},
                                             {"ids", "[a, 2]"},
                                             {"tags", R"({"a":null})"}});
  ASSERT_TRUE(params) << params.error().message;
  EXPECT_EQ(Json(*params), json_of(R"({"who": "12", "zip": "007 {{ secrets.X }}", "count": -3, "dry": true,
                                       "ids": ["a", 2], "tags": {"a": null}})"));
}

TEST(Params, WrongValuesAreUsageErrors) {
  struct Case {
    std::string_view name;
    Json value;
    std::string_view message;
  };
  for (const Case& wrong : std::initializer_list<Case>{
           {"cuont", "1", R"(no param "cuont"; did you mean "count"?)"},
           {"other", "1", "it takes who, zip"},
           {"who", nullptr, "\"who\" is required"},
           {"who", "caf\xE9", "not valid UTF-8"},
           {"zip", 1.1, "put it in quotes"},
           {"count", "ten", "must be a number"},
           {"count", "", "must be a number"},
           {"count", "99999999999999999999", "must be a number"},
           {"count", nullptr, "must be a number"},
           {"dry", "2", "true or false"},
           {"ids", "a,b", "must be a list"},
           {"ids", "[.inf]", "must be a list"},
           {"tags", "[]", "must be a map"},
       }) {
    JsonObject given{{"who", "me"}};
    given[wrong.name] = wrong.value;
    const auto params = resolve_sample_params(given);
    ASSERT_FALSE(params) << wrong.message;
    EXPECT_EQ(params.error().type, errors::kUsage);
    EXPECT_TRUE(contains(params.error().message, wrong.message));
  }
  EXPECT_TRUE(contains(resolve_sample_params({}).error().message, "--param who=VALUE"));
}

TEST(Params, AFileIsOneMap) {
  const Json expected = json_of(R"({"zip": "007", "ids": [1]})");
  EXPECT_EQ(Json(*parse_params_file("\xEF\xBB\xBFzip: 007\r\nids: [1]\r\n", "p.yaml")), expected);
  EXPECT_EQ(Json(*parse_params_file("{\n\t\"zip\": \"007\", \"ids\": [1]}", "p")), expected);
  for (const auto& [text, message] : {std::pair{"- 1", "p.yaml:1:1: the file must be a map"},
                                      {"a: 1\na: 2", "p.yaml:2:1: duplicate key"},
                                      {"a: .inf", "p.yaml:1:4: the number"},
                                      {"", "p.yaml:1:1: the file is empty"}}) {
    const auto params = parse_params_file(text, "p.yaml");
    ASSERT_FALSE(params) << text;
    EXPECT_EQ(params.error().type, errors::kUsage);
    EXPECT_TRUE(contains(params.error().message, message));
  }
}

TEST(Params, Ids) {
  for (const char* id : {"a", "7", "_a.b-c", "daily@2026-03-01T06:00:00+01:00"}) EXPECT_EQ(check_id(id), "");
  for (const char* id : {"", "-a", "..", "a/b", "a b", "é", "a\n"}) EXPECT_NE(check_id(id), "") << id;
  EXPECT_EQ(check_id(std::string(Limits::kNameBytes, 'a')), "");
  EXPECT_NE(check_id(std::string(Limits::kNameBytes + 1, 'a')), "");
}

}  // namespace
}  // namespace perdure
