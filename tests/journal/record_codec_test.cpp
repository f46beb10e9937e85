#include "journal/record_codec.hpp"

#include "engine/dag/compile.hpp"
#include "engine/replay/fingerprint.hpp"
#include "tests/support/values.hpp"

namespace perdure {
namespace {

Result<Record> decode_text(Channel channel, const std::string& content) {
  ChainHead head = empty_chain("r");
  return decode_record(seal(head, {}, "", channel, 1, content), restore_dag);
}

// These are the stored format. They must read, and be written again alike, in every later version.
TEST(RecordCodec, KeepsEveryFieldOfEveryRecord) {
  const std::string usage = R"("usage":{"model_calls":1,"input_tokens":2,"output_tokens":3})";
  const std::string failure = R"("failure":{"class":"transient","type":"T","message":"m","retry_after":5})";
  const std::vector<std::string> state{
      R"({"type":"run_created","dag":"d","driver":"dag","nonce":"n","date":"2026-03-01","scheduled_at":7,"given_params":{"a":19.99},"backfill_runs":2})",
      R"({"type":"definition_adopted","source":{"path":"/d.yaml","document":"{\"tasks\":{\"a\":{\"value\":1}}}"},"params":{"a":1}})",
      R"({"type":"task_added","id":"a"})",
      R"({"type":"task_removed"})",
      R"({"type":"task_queued"})",
      R"({"type":"task_expanded","items":[{"key":"a","item":0},{"key":"null"}]})",
      R"({"type":"run_stopped","cause":"timed_out"})",
      R"({"type":"attempt_suspended","next_poll":8,)" + failure + "}",
      R"({"type":"task_ended","state":"skipped","marked":true})",
      R"({"type":"attempt_suspended","for_approval":true})",
      R"({"type":"task_held",)" + usage + "}",
      R"({"type":"interrupt_raised","kind":"outcome_unknown","expires_at":9})",
      R"({"type":"interrupt_closed","interrupt":1,"resolution":"approved","arguments":{}})",
      R"({"type":"interrupt_expired","interrupt":1})",
      R"({"type":"run_created","driver":"library"})",
      R"({"type":"steps_replayed","usage":{"cached_tokens":1,"cache_write_tokens":2,"tool_calls":3,"cost":4}})",
      R"({"type":"interrupt_raised","kind":"guardrail","earlier_call":{"run_id":"r","task_id":"t"},"stage":"output","server":"s"})",
      R"({"type":"run_waiting"})",
      R"({"type":"attempt_started"})",
      R"({"type":"attempt_suspended","time_used":4,)" + usage + R"(,"crashes":1,"progress":2})",
      R"({"type":"retry_scheduled",)" + failure + R"(,"due":9,)" + usage + "}",
      R"({"type":"task_ended","state":"failed","output":null,)" + failure + R"(,"reason":"r",)" + usage + "}",
      R"({"type":"task_reopened","cause":"clear"})",
      R"({"type":"interrupt_raised","kind":"approval","step":2,"agent":"a","tool":"t","arguments":{},"reason":"r","earlier_call":{"step":1,"tool":"t","arguments":[],"result":""}})",
      R"({"type":"interrupt_closed","interrupt":1,"resolution":"not_ran","note":"n","by":"b"})",
      R"({"type":"run_ended","state":"success"})"};
  const std::vector<std::string> steps{
      R"({"type":"inputs_rendered","generation":1,"prompt":"p","target":{"type":"process","argv":[[{"kind":"text","text":"ls"}],[]],"env":[{"name":"A","value":[{"kind":"secret","text":"S"}]}],"stdin":[{"kind":"secret_in_json","text":"S"}]}})",
      R"({"type":"inputs_rendered","target":{"type":"http","method":"GET","url":[{"kind":"secret_in_url","text":"S"}],"headers":[{"name":"A"}],"body":[]}})",
      R"({"type":"step_began","path":[2,1],"kind":"tool","agent":"a","name":"t","fingerprint":{"arguments":"ab"},"attempt":1,"effect":"once","endpoint":"cd","continues":3,"reused":true,"arguments":{"a":1}})",
      R"({"type":"step_finished","step":1,"outcome":"errored","answer":{"text":"t","calls":[{"id":"i","name":"n","arguments":"{"}],"echo":{"a":1}},"result":{"content":"\u0000","is_error":true},)" +
          failure + "," + usage + "}",
      R"({"type":"step_finished","step":1,"outcome":"succeeded","destination":"ab"})",
      R"({"type":"steps_superseded","steps":[1,2],"cause":"diverged","parts":["prompt"],"attempt":2})",
      R"({"type":"steps_superseded","cause":"blocked"})",
      R"({"type":"step_began","kind":"guardrail","effect":"read","key":"k","origin":{"run_id":"r","task":1,"task_id":"t","step":2},"stage":"input"})",
      R"({"type":"step_began","kind":"discovery","effect":"read","server":"s"})",
      R"({"type":"step_finished","outcome":"succeeded","answer":{"paused":true}})",
      R"({"type":"effects_retired","entries":[4],"lapsed":true})"};
  const std::vector<std::string> log{R"({"type":"logged","step":1,"text":"t"})"};
  for (const auto& [channel, contents] :
       {std::pair(Channel::kState, state), {Channel::kSteps, steps}, {Channel::kLog, log}}) {
    for (const std::string& content : contents) {
      const auto record = decode_text(channel, content);
      ASSERT_TRUE(record) << record.error().message;
      EXPECT_EQ(encode_content(record->body), content);
    }
  }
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

// Stored fingerprints are compared with new ones, so a change here would make every old run diverge.
TEST(RecordCodec, FingerprintsStayAsStored) {
  EXPECT_EQ(fingerprint_of_arguments(json_of(R"({"b":85.0,"a":"x"})")).front().digest,
            "1414caf1ee2f790af1b7d95eaae10f44");
  const ModelDef model;
  ConversationFingerprint conversation({.model = &model,
                                        .model_name = "m",
                                        .instructions = "i",
                                        .tools = {{"t", "d", JsonObject()}},
                                        .prompt = "p"});
  conversation.add({std::make_shared<const Answer>(Answer{"a", {{"id", "t", "{}"}}}),
                    {std::make_shared<const ToolResult>(ToolResult{"r"})}});
  EXPECT_EQ(conversation.next().front().digest, "f0c5591a83a6bfe1a39f2176114404ff");
}

}  // namespace
}  // namespace perdure
