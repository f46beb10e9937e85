// The bytes that release 0.1.0 stored. Every later version must read them, and write them again alike. Add to
// these tables, but never change a line.

#include <gtest/gtest.h>

#include <initializer_list>
#include <string>

#include "engine/dag/compile.hpp"
#include "journal/record_codec.hpp"

namespace perdure {
namespace {

void expect_bytes_kept(Channel channel, std::initializer_list<std::string> contents) {
  for (const std::string& content : contents) {
    ChainHead head = empty_chain("r");
    const auto record = decode_record(seal(head, {}, "", channel, 1, content), restore_dag);
    ASSERT_TRUE(record) << record.error().message << " in " << content;
    EXPECT_EQ(encode_content(record->body), content);
  }
}

// clang-format off
TEST(Format1Records, OfARun) {
  expect_bytes_kept(Channel::kState, {
      R"({"type":"run_created","dag":"d","driver":"dag","nonce":"n","date":"2026-03-01","scheduled_at":7,"given_params":{"a":19.99},"backfill_runs":2})",
      R"({"type":"run_created","driver":"library"})",
      R"({"type":"definition_adopted","source":{"path":"/d.yaml","document":"{\"tasks\":{\"a\":{\"value\":1}}}"},"params":{"a":1}})",
      R"({"type":"run_waiting"})",
      R"({"type":"run_stopped","cause":"cancelled"})",
      R"({"type":"run_stopped","cause":"timed_out"})",
      R"({"type":"run_ended","state":"success"})",
      R"({"type":"run_ended","state":"failed"})",
      R"({"type":"run_ended","state":"cancelled"})",
      R"({"type":"run_held","backed_up_at":1798514509367525})",
      R"({"type":"run_released"})",
      R"({"type":"run_purged","cause":"request","state":"success"})",
      R"({"type":"run_purged","cause":"retention","state":"failed"})"});
}

TEST(Format1Records, OfATask) {
  expect_bytes_kept(Channel::kState, {
      R"({"type":"task_added","id":"a"})",
      R"({"type":"task_removed"})",
      R"({"type":"task_queued"})",
      R"({"type":"task_expanded","items":[{"key":"a","item":0},{"key":"null"}]})",
      R"({"type":"attempt_started"})",
      R"({"type":"attempt_started","task_id":"a[1]"})",
      R"({"type":"attempt_suspended","time_used":4,"usage":{"model_calls":1},"crashes":1,"progress":2,"next_poll":8,"failure":{"class":"transient","type":"T","message":"m","retry_after":5},"for_approval":true})",
      R"({"type":"steps_replayed","usage":{"model_calls":1,"input_tokens":2,"output_tokens":3,"cached_tokens":4,"cache_write_tokens":5,"tool_calls":6,"cost":7}})",
      R"({"type":"task_held","usage":{"model_calls":1}})",
      R"({"type":"retry_scheduled","failure":{"class":"model_at_fault","type":"T","message":"m"},"due":9,"usage":{"cost":1}})",
      R"({"type":"task_ended","state":"failed","output":null,"failure":{"class":"deferral"},"reason":"r","usage":{"cost":1},"marked":true})",
      R"({"type":"task_ended","state":"success","output":{"b":[1e+21,-0.1],"a":"é\n"}})",
      R"({"type":"task_ended","state":"skipped"})",
      R"({"type":"task_ended","state":"upstream_failed"})",
      R"({"type":"task_ended","state":"cancelled","failure":{"class":"permanent"}})",
      R"({"type":"task_reopened","cause":"retry"})",
      R"({"type":"task_reopened","cause":"rerun"})",
      R"({"type":"task_reopened","cause":"clear"})",
      R"({"type":"task_reopened","cause":"answered"})",
      R"({"type":"task_reopened","cause":"recomputed"})"});
}

TEST(Format1Records, OfAnInterrupt) {
  expect_bytes_kept(Channel::kState, {
      R"({"type":"interrupt_raised","kind":"approval","step":2,"agent":"a","tool":"t","arguments":{},"reason":"r","earlier_call":{"step":1,"tool":"s/t","arguments":[],"result":"","run_id":"r","task_id":"t"},"expires_at":9,"server":"s"})",
      R"({"type":"interrupt_raised","kind":"guardrail","stage":"output"})",
      R"({"type":"interrupt_raised","kind":"outcome_unknown"})",
      R"({"type":"interrupt_closed","interrupt":1,"resolution":"approved","note":"n","by":"b","arguments":{}})",
      R"({"type":"interrupt_closed","interrupt":1,"resolution":"rejected"})",
      R"({"type":"interrupt_closed","interrupt":1,"resolution":"ran"})",
      R"({"type":"interrupt_closed","interrupt":1,"resolution":"not_ran"})",
      R"({"type":"interrupt_closed","interrupt":1,"resolution":"withdrawn"})",
      R"({"type":"interrupt_closed","interrupt":1,"resolution":"expired"})",
      R"({"type":"interrupt_expired","interrupt":1})"});
}

TEST(Format1Records, OfATasksInputs) {
  expect_bytes_kept(Channel::kSteps, {
      R"({"type":"inputs_rendered"})",
      R"({"type":"inputs_rendered","generation":1,"prompt":"Say \"é\"\n"})",
      R"({"type":"inputs_rendered","target":{"type":"process","argv":[[{"kind":"text","text":"ls"}],[]],"env":[{"name":"A","value":[{"kind":"secret","text":"S"}]}],"stdin":[{"kind":"secret_in_json","text":"S"}]}})",
      R"({"type":"inputs_rendered","target":{"type":"http","method":"GET","url":[{"kind":"secret_in_url","text":"S"}],"headers":[{"name":"A"}],"body":[]}})",
      R"({"type":"inputs_rendered","target":{"type":"code","name":"n","input":"i","guarded_agent":"a"}})"});
}

// Between them, the lines of each kind have every field that a step of that kind could be given.
TEST(Format1Records, OfEachKindOfStep) {
  expect_bytes_kept(Channel::kSteps, {
      R"({"type":"step_began","path":[1],"kind":"model","agent":"a","name":"m","fingerprint":{"model":"01","settings":"02","instructions":"03","tools":"04","prompt":"05","output schema":"06"},"attempt":1,"effect":"read"})",
      R"({"type":"step_began","path":[2],"kind":"model","agent":"a","name":"spare","fingerprint":{"history":"01"},"attempt":2,"effect":"read","endpoint":"ef"})",
      R"({"type":"step_began","path":[1,1,1],"kind":"model","agent":"a","name":"m","fingerprint":{"history":"01","model":"02"},"attempt":1,"effect":"read","hosted":true,"given":"Run."})",

      R"({"type":"step_began","path":[1],"kind":"tool","name":"report","fingerprint":{"arguments":"ab"},"attempt":1,"effect":"read"})",
      R"({"type":"step_began","path":[2,1],"kind":"tool","agent":"a","name":"t","fingerprint":{"arguments":"ab"},"attempt":1,"effect":"once","endpoint":"cd","continues":3,"reused":true,"arguments":{"a":1},"key":"k","origin":{"run_id":"r","task":1,"task_id":"t","step":2},"server":"s"})",
      R"({"type":"step_began","path":[1,2],"kind":"tool","agent":"a","name":"t","fingerprint":{"arguments":"ab"},"attempt":1,"effect":"idempotent","continues":3,"arguments":{"a":2},"key":"k","origin":{"run_id":"r","task":1,"task_id":"t","step":2},"hosted":true,"given":{"a":1}})",

      R"({"type":"step_began","path":[1,1],"kind":"agent","agent":"lead","name":"a","fingerprint":{"arguments":"ab"},"attempt":1,"effect":"read","arguments":{"input":"i"}})",
      R"({"type":"step_began","path":[1,3],"kind":"agent","agent":"lead","name":"a","fingerprint":{"arguments":"ab"},"attempt":1,"effect":"read","hosted":true,"given":{}})",

      R"({"type":"step_began","path":[2,1],"kind":"approval","agent":"a","name":"t","fingerprint":{"arguments":"ab"},"attempt":1,"effect":"read","endpoint":"cd","arguments":{"a":1},"origin":{"run_id":"r","task":1,"task_id":"t","step":2},"server":"s"})",
      R"({"type":"step_began","path":[1,3],"kind":"approval","agent":"a","name":"t","fingerprint":{"arguments":"ab"},"attempt":1,"effect":"read","endpoint":"cd","arguments":{"a":2},"key":"k","origin":{"run_id":"r","task":1,"task_id":"t","step":2},"hosted":true,"given":{"a":1},"parameters":{"type":"object"}})",
      R"({"type":"step_began","path":[3,1],"kind":"approval","agent":"a","name":"g","fingerprint":{"guardrail":"01","text":"02"},"attempt":1,"effect":"read","arguments":{"output":"Refunded."},"stage":"output"})",

      R"({"type":"step_began","path":[0,1],"kind":"guardrail","agent":"a","name":"g","fingerprint":{"guardrail":"01","text":"02"},"attempt":1,"effect":"read","stage":"input"})",
      R"({"type":"step_began","path":[3,1],"kind":"guardrail","agent":"a","name":"g","fingerprint":{"guardrail":"01","text":"02"},"attempt":1,"effect":"read","stage":"output"})",

      R"({"type":"step_began","path":[0,0,1],"kind":"discovery","agent":"a","name":"s","fingerprint":{"generation":"01","definition":"0"},"attempt":1,"effect":"read"})"});
}

TEST(Format1Records, OfWhatCameOfSteps) {
  expect_bytes_kept(Channel::kSteps, {
      R"({"type":"step_finished","step":1,"outcome":"succeeded","answer":{"text":"t","calls":[{"id":"i","name":"n","arguments":"{"}],"echo":{"a":1},"paused":true},"usage":{"model_calls":1}})",
      R"({"type":"step_finished","step":1,"outcome":"succeeded","answer":{"echo":"the whole reply"}})",
      R"({"type":"step_finished","step":1,"outcome":"succeeded","result":{}})",
      R"({"type":"step_finished","step":1,"outcome":"succeeded","result":{"content":"{\"a\":2}"},"destination":"ab"})",
      R"({"type":"step_finished","step":1,"outcome":"errored","result":{"content":"\u0000","is_error":true},"failure":{"class":"transient","type":"T","message":"m"}})",
      R"({"type":"step_finished","step":1,"outcome":"failed"})",
      R"({"type":"step_finished","step":1,"outcome":"not_sent"})",
      R"({"type":"step_finished","step":1,"outcome":"unknown"})",
      R"({"type":"steps_superseded","steps":[1,2],"cause":"diverged","parts":["prompt"],"attempt":2})",
      R"({"type":"steps_superseded","steps":[1],"cause":"withdrawn"})",
      R"({"type":"steps_superseded","steps":[1],"cause":"cleared"})",
      R"({"type":"steps_superseded","steps":[1],"cause":"invalid"})",
      R"({"type":"steps_superseded","steps":[1],"cause":"blocked"})",
      R"({"type":"steps_superseded","steps":[1],"cause":"unasked"})",
      R"({"type":"effects_retired","entries":[4,6]})",
      R"({"type":"effects_retired","entries":[4],"lapsed":true})"});
}

TEST(Format1Records, OfALog) {
  expect_bytes_kept(Channel::kLog, {R"({"type":"logged","step":1,"text":"t\r\n"})"});
}
// clang-format on

}  // namespace
}  // namespace perdure
