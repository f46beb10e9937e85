#include "journal/record_codec.hpp"

#include "engine/dag/compile.hpp"
#include "tests/support/values.hpp"

namespace perdure {
namespace {

Result<Record> decode_text(Channel channel, const std::string& content) {
  ChainHead head = empty_chain("r");
  return decode_record(seal(head, {}, "", channel, 1, content), restore_dag);
}

// format_1_records_test.cpp has all the other fields.
TEST(RecordCodec, KeepsTheFieldsThatFormat2Added) {
  const std::vector<std::pair<Channel, std::string>> cases{
      {Channel::kState,
       R"({"type":"definition_adopted","source":{"path":"/d.yaml","document":"{\"tasks\":{\"a\":{\"value\":1}}}"},"env":{"A":"b"},"strict":true})"},
      {Channel::kState, R"({"type":"task_reopened","cause":"clear","acted":[2,3]})"},
      {Channel::kSteps, R"({"type":"inputs_rendered","target":{"type":"process","script":true}})"},
      {Channel::kSteps, R"({"type":"inputs_rendered","target":{"type":"http","success_status":[409]}})"},
      {Channel::kSteps,
       R"({"type":"step_began","path":[1,1,1,2],"kind":"tool","effect":"read","hosted":true,"given":{},"withheld":true})"},
      {Channel::kSteps,
       R"({"type":"step_finished","outcome":"succeeded","answer":{"output":"","flaw":"empty"}})"},
      {Channel::kSteps, R"({"type":"step_finished","outcome":"failed","own_failure":"objected"})"}};
  for (const auto& [channel, content] : cases) {
    const auto record = decode_text(channel, content);
    ASSERT_TRUE(record) << record.error().message;
    EXPECT_EQ(encode_content(record->body), content);
  }
}

TEST(RecordCodec, ReadsAStepsFieldsByItsKind) {
  const auto began = [](const std::string& fields) -> Result<StepBegan> {
    PERDURE_ASSIGN(const Record record,
                   decode_text(Channel::kSteps, R"({"type":"step_began",)" + fields + "}"));
    return std::get<StepBegan>(std::get<StepRecord>(record.body));
  };
  const std::string shared = R"("endpoint":"e","arguments":1,"given":2)";
  const auto tool = std::get<ToolStep>(began(R"("kind":"tool",)" + shared)->details);
  EXPECT_EQ(tool.endpoint + to_json(*tool.edited) + to_json(*tool.given), "e12");
  const auto approval = std::get<ApprovalStep>(began(R"("kind":"approval",)" + shared)->details);
  EXPECT_EQ(approval.destination + to_json(*approval.shown) + to_json(*approval.given), "e12");
  const auto model = std::get<ModelStep>(began(R"("kind":"model","endpoint":"e","given":2)")->details);
  EXPECT_EQ(model.fallback + to_json(*model.prompt), "e2");

  EXPECT_TRUE(contains(began(R"("kind":"guardrail","key":"k")").error().message, "\"key\" is not known"));
  EXPECT_TRUE(contains(began(R"("kind":"model","effect":"once")").error().message, "\"once\" is not known"));
}

TEST(RecordCodec, RefusesWhatItDoesNotKnow) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"({"type":"task_teleported"})", "task_teleported"},
      {R"({"type":"task_queued","pool":"p"})", "pool"},
      {R"({"type":"run_ended","state":"odd"})", "odd"},
      {R"({"type":"task_added","id":1})", "wrong type"}};
  for (const auto& [content, named] : cases) {
    const auto record = decode_text(Channel::kState, content);
    ASSERT_FALSE(record) << content;
    EXPECT_TRUE(contains(record.error().message, named));
  }
}

}  // namespace
}  // namespace perdure
