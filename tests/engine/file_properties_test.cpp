// Whatever can be written can be read. tests/fuzz/ goes the other way, from any bytes.

#include "engine/dag/compile.hpp"
#include "engine/dag/params.hpp"
#include "tests/engine/expression_scope.hpp"
#include "tests/engine/seeded_property.hpp"

namespace perdure {
namespace {

Json drawn_value(int levels) {
  const int kind = *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, levels == 0 ? 5 : 9));
  if (kind == 0) return nullptr;
  if (kind == 1) return *rc::gen::arbitrary<bool>();
  if (kind == 2) return *rc::gen::arbitrary<std::int64_t>();
  if (kind == 3) return *rc::gen::arbitrary<std::int32_t>() / 7.0;
  if (kind == 4) return Json(*awkward_text());
  Json value = kind % 2 == 0 ? Json(JsonArray()) : Json(JsonObject());
  for (int size = *rc::gen::inRange(0, 5); size > 0; --size) {
    if (value.is_array()) value.get_array().push_back(drawn_value(levels - 1));
    if (value.is_object()) value.get_object()[*awkward_text()] = drawn_value(levels - 1);
  }
  return value;
}

TEST(Properties, AValueSurvivesAParamsFile) {
  EXPECT_TRUE(holds_for_all([] {
    const std::string file = to_json(JsonObject{{"p", drawn_value(3)}});
    const auto read = parse_params_file(file, "p.json");
    RC_ASSERT((read ? to_json(*read) : read.error().message) == file);
  }));
}

TEST(Properties, AValueSurvivesADagFileAndItsStoredDocument) {
  EXPECT_TRUE(holds_for_all([] {
    const std::string value = to_json(drawn_value(3));
    const auto compiled = compile_dag(R"({"tasks": {"t": {"value": )" + value + "}}}", "/d.json", "d.json");
    RC_ASSERT(compiled.dag != nullptr);
    const auto restored = restore_dag(compiled.dag->source);
    RC_ASSERT(bool(restored));
    const ValueTemplate& work = std::get<ValueWork>((*restored)->tasks.at(0).work).value;
    RC_ASSERT(to_json(*work.render(ObjectScope(Json()))) == value);
  }));
}

TEST(Properties, JsonIsAnExpressionForItsOwnValue) {
  EXPECT_TRUE(holds_for_all([] {
    const std::string value = to_json(drawn_value(3));
    RC_ASSERT(outcome_of_expression(value, ObjectScope(Json())) == value);
  }));
}

TEST(Properties, ASchemasConstantFitsItsOwnValueAlone) {
  EXPECT_TRUE(holds_for_all([] {
    const Json value = drawn_value(2);
    const Json other = drawn_value(2);
    const Schema schema = *Schema::compile(JsonObject{{"const", value}});
    RC_ASSERT(schema.check(json_of(canonical_json(value))).empty());
    RC_ASSERT(schema.check(other).empty() == (canonical_json(other) == canonical_json(value)));
  }));
}

TEST(Properties, TimesAndDurationsSurviveAsText) {
  EXPECT_TRUE(holds_for_all([] {
    const auto millis = [](std::int64_t most) {
      return std::chrono::milliseconds(*rc::gen::inRange<std::int64_t>(0, most));
    };
    const Duration length = millis(std::chrono::milliseconds(std::chrono::years(100)).count());
    RC_ASSERT(parse_duration(format_duration(length))->count() == length.count());
    const Timestamp time =
        *parse_date("0000-01-01") + millis(std::chrono::milliseconds(std::chrono::years(10'000)).count());
    RC_ASSERT(bool(*parse_timestamp(format_timestamp(time)) == time));
  }));
}

}  // namespace
}  // namespace perdure
