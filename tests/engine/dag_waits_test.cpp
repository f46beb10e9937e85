#include "tests/engine/dag_files.hpp"

namespace perdure {
namespace {

TEST(DagWaits, SlipsInATasksWaitAreRefusedWhereTheyStand) {
  expect_dags_refused({
      {"tasks: {t: {sleep: soon}}", "1:20", "must be a duration, like 90s or 3d, or a time"},
      {"tasks: {t: {sleep: 2026-03-01T09:00:00}}", "1:20", "with its zone"},
      {"tasks: {t: {wait_for: {signal: a b}}}", "1:32", "not a valid name for a signal"},
      {"tasks: {t: {wait_for: {signal: a, timeout: 0}}}", "1:44", "timeout"},
      {"tasks: {t: {wait_for: {signal: a, key: ''}}}", "1:40", "is empty"},
      {"tasks: {t: {wait_for: {signal: a, on_timeout: skp}}}", "1:47", "skip"},
      {"tasks: {t: {wait_for: {signal: a, key: '{{ secrets.K }}'}}}", "1:44", "secret"},
      {"tasks: {t: {ask: {question: Why?, schema: {type: txt}}}}", "1:44", "type"},
      {"tasks: {t: {dag: ./pay.yaml}}", "1:18", "must be the id of a DAG"},
      {"tasks: {t: {dag: pay, params: [1]}}", "1:31", "must be a map"},
      {"tasks: {t: {sleep: 1h, ask: Why}}", "1:24", R"(cannot go with "sleep")"},
      {"tasks: {t: {http: 'http://h', wait_for: a, effect: read}}", "1:52", "sent once"},
      {"tasks: {t: {http: 'http://h', wait_for: a, poll: 1m}}", "1:44", R"(without "wait_for")"},
      {"tasks: {t: {http: 'http://h', wait_for: {signal: a, on_timeout: skip}}}", "1:53", "only wait or ask"},
  });
}

TEST(DagWaits, SlipsInAToolOrAKeyAreRefusedWhereTheyStand) {
  expect_dags_refused(
      {
          {"tools: {w: {wait_for: a, timeout: 1h}}", "1:26", R"(inside "wait_for" or "ask")"},
          {"tools: {w: {wait_for: a, key: k}}", "1:26", R"(a signal's key goes inside "wait_for")"},
          {"tools: {w: {shell: pay, approvals: 2}}", "1:36", "2 approvals need as many different names"},
          {"tools: {w: {shell: pay, approvals: 2, approvers: [ann, 'token:ann']}}", "1:36", "which has 1"},
          {"concurrency: {key: '{{ tasks.t.output }}'}", "1:20", "before any task runs"},
          {"concurrency: {key: all, limit: 0}", "1:32", "limit"},
          {"output: '{{ item }}'", "1:9", "cannot read item"},
      },
      "\ntasks: {t: {value: 1}}");
}

TEST(DagWaits, ACallbackIsAnEffectWhateverItsMethod) {
  const Dag dag = valid_dag("tasks: {t: {http: 'http://h', wait_for: done}}");
  EXPECT_EQ(std::get<CallWork>(dag.tasks.at(0).work).effect, ToolEffect::kOnce);
}

}  // namespace
}  // namespace perdure
