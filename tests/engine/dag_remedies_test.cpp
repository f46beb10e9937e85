#include "tests/engine/dag_files.hpp"

namespace perdure {
namespace {

TEST(DagRemedies, SlipsInACheckAreRefusedWhereTheyStand) {
  expect_dags_refused({
      {"tasks: {t: {shell: a, check: {shell: b}}}", "1:23", "with an effect"},
      {"tasks: {t: {shell: a, effect: once, check: {shell: b}}}", "1:37", "ran_when"},
      {"tasks: {t: {shell: a, effect: once, check: {shell: b, ran_when: true}}}", "1:65", "must read reply"},
      {"tasks: {t: {shell: a, effect: once, check: {shell: b, ran_when: reply.status == 0}}}", "1:65",
       "exit_code"},
      {"tasks: {t: {shell: a, effect: once, check: {tool: b, ran_when: reply.body}}}", "1:45",
       "same MCP server"},
      {"tasks: {t: {shell: a, effect: once, check: {command: [b, '{{ result }}'], ran_when: reply.body}}}",
       "1:62", R"(only in an "undo")"},
  });
}

TEST(DagRemedies, SlipsInAnUndoAreRefusedWhereTheyStand) {
  expect_dags_refused({
      {"tasks: {t: {shell: a, effect: once, undo: b}}", "1:43", "the word keep"},
      {"tasks: {t: {shell: a, effect: once, undo: {shell: 'b {{ result.id }}'}}}", "1:54",
       "takes no templates"},
      {"tasks: {t: {shell: a, effect: once, undo: {command: [b, result.id]}}}", "1:57", "as plain text"},
      {"tasks: {t: {shell: a, effect: once, undo: {command: [b, '{{ call.id }}']}}}", "1:61",
       "idempotency_key"},
      {"tasks: {t: {dag: a, undo: keep}}", "1:21", "with an effect"},
      {"{on_failure: undone, tasks: {t: {value: 1}}}", "1:14", "undo"},
  });
}

}  // namespace
}  // namespace perdure
