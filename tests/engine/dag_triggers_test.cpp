#include "engine/dag/triggers.hpp"
#include "tests/engine/dag_files.hpp"

namespace perdure {
namespace {

TEST(DagTriggers, ReadsEachKindAndKeepsItInTheStoredDocument) {
  const Dag written = valid_dag(R"(
params: {text: ""}
triggers:
  ticket:
    webhook: {verify: hmac, header: X-Sign, prefix: v=, secret: ["{{ secrets.OLD }}", "{{ secrets.NEW }}"], max_bytes: 9}
    when: body.action == 'opened'
    id: body.number
    params: {text: "{{ body.text }}"}
  after: {run: {dag: import, state: [failed, cancelled]}, signal: {name: done, key: "{{ ended.id }}"}}
  invoices: {files: "drop/*.pdf"}
tasks: {a: {value: 1}})");
  for (const Dag& dag : {written, **restore_dag(written.source)}) {
    const std::vector<TriggerDef>& triggers = triggers_of(dag);
    ASSERT_EQ(triggers.size(), 3U);
    const auto& webhook = std::get<WebhookSource>(triggers[0].source);
    EXPECT_EQ(webhook.header + webhook.prefix, "x-signv=");
    EXPECT_EQ(webhook.max_bytes, 9U);
    EXPECT_EQ(dag.secret_names.secrets, (std::vector<std::string>{"NEW", "OLD"}));
    EXPECT_EQ(template_outline(*triggers[0].id), "<body.number>");
    EXPECT_EQ(std::get<RunSource>(triggers[1].source).states,
              (std::vector<std::string>{"failed", "cancelled"}));
    EXPECT_EQ(template_outline(std::get<Template>(triggers[1].signal->payload.content)), "<ended>");
    EXPECT_EQ(std::get<FilesSource>(triggers[2].source).pattern, "drop/*.pdf");
  }
  EXPECT_EQ(valid_dag("triggers:\ntasks: {a: {value: 1}}").triggers, nullptr);
}

TEST(DagTriggers, SaysWhatIsWrongWithATrigger) {
  const std::string hook = "webhook: {verify: github, secret: '{{ secrets.S }}'}, ";
  const std::vector<std::pair<std::string, std::string_view>> cases{
      {"when: true", "needs one of webhook, run, files"},
      {"run: a, files: b", "cannot go with \"run\""},
      {"webhook: {secret: '{{ secrets.S }}'}", "needs \"verify\""},
      {"webhook: {verify: none, secret: '{{ secrets.S }}'}", "standard"},
      {"webhook: {verify: github}", "needs \"secret\""},
      {"webhook: {verify: github, secret: hunter2}", "must name a variable"},
      {"webhook: {verify: github, secret: 'x{{ secrets.S }}'}", "must name a variable"},
      {"webhook: {verify: github, secret: []}", "must be a secret"},
      {"webhook: {verify: hmac, secret: '{{ secrets.S }}'}", "needs \"header\""},
      {"webhook: {verify: hmac, header: a b, secret: '{{ secrets.S }}'}", "the name of a header"},
      {"webhook: {verify: slack, header: X, secret: '{{ secrets.S }}'}", "applies only to verify: hmac"},
      {"webhook: {verify: slack, max_per_minute: 0, secret: '{{ secrets.S }}'}", "max_per_minute"},
      {hook + "when: params.text == 'a'", "which this trigger does not have"},
      {hook + "when: \"headers['X-Event'] == 'a'\"", "in lower case"},
      {hook + "params: {text: body.text}", "would be passed on as plain text"},
      {hook + "params: {text: '{{ secrets.S }}'}", "would be stored"},
      {hook + "params: {test: 1}", "did you mean \"text\""},
      {hook + "params: [1]", "must be a map"},
      {hook + "id: \"'same'\"", "reads nothing of the event"},
      {hook + "signal: {name: a b}", "not a valid name for a signal"},
      {hook + "signal: {name: a}, params: {text: a}", "cannot go with \"signal\""},
      {"run: a, when: ended.outputs == 1", "did you mean \"output\""},
      {"run: a, when: body.ok", "the names here are ended"},
      {"run: a/b.yaml", "must be the id of a DAG"},
      {"run: {dag: a, state: running}", "success"},
      {"run: {dag: a, state: []}", "is empty"},
      {"files: 'drop/**/*.pdf'", "one * for each level"},
      {"files: '*.pdf'", "dropped among the DAGs"},
      {"files: drop/", "must be a pattern of files"},
      {"files: ~/drop/a", "only a shell expands"},
      {"files: '{{ env.DROP }}/a'", "takes no templates"},
      {"files: {path: a/b, settle: 0s}", "settle"},
  };
  for (const auto& [keys, message] : cases) {
    const CompiledDag compiled =
        compile_dag_text("params: {text: ''}\ntasks: {a: {value: 1}}\ntriggers:\n  t: {" + keys + "}");
    EXPECT_EQ(compiled.dag, nullptr) << keys;
    EXPECT_EQ(compiled.problems.size(), 1U) << problem_lines(compiled);
    EXPECT_TRUE(contains(problem_lines(compiled), "d.yaml:4:"));
    EXPECT_TRUE(contains(problem_lines(compiled), message));
  }
  expect_dags_refused({{"params: {p: null}\ntriggers: {t: {run: a}}", "2:12", "the required param \"p\""},
                       {"triggers: {a b: {run: a}}", "1:12", "needs another name"}},
                      "\ntasks: {a: {value: 1}}");
}

}  // namespace
}  // namespace perdure
