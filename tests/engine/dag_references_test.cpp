#include <algorithm>

#include "tests/engine/dag_files.hpp"

namespace perdure {
namespace {

TEST(DagReferences, NamesAreCheckedWhereTheyStand) {
  expect_dags_refused(
      {
          {"tasks:\n  a: {value: 'é {{ params.qeue }}'}", "2:20", "did you mean \"queue\""},
          {"tasks:\n  a: {value: '{{ queue }}'}", "2:18", "did you mean \"params.queue\""},
          {"tasks:\n  a: {value: '{{ parms.queue }}'}", "2:18", "did you mean \"params\""},
          {"tasks:\n  a: {value: [{b: '{{ run.day }}'}]}", "2:23", "a run does not have"},
          {"tasks:\n  a: {value: '{{ args.x }}'}", "2:18", "only a tool has args"},
          {"tasks:\n  a: {value: '{{ 1 + * }}'}", "2:22", "bad template"},
          {"tasks:\n  a: {value: {'{{ run.id }}': 1}}", "2:15", "only values take templates"},
          {"tasks:\n  a: {value: 1, when: '{{  run.x }}'}", "2:28", "run.x"},
          {"tasks:\n  a:\n    value: |\n      run.x is text\n\n        {{ run.x }}", "6:12", "run.x"},
          {"tasks:\n  a:\n    value: \"\\t\\\"\\u00e9\n      {{ run.x }}\"", "4:10", "run.x"},
          {"tasks:\n  get: {value: '{{ tasks.gte.output }}'}", "2:20", "did you mean \"get\""},
          {"tasks:\n  a: {value: '{{ tasks.a.outptu }}'}", "2:18", "did you mean \"output\""},
          {"tasks:\n  a: {value: '{{ tasks.a.output }}'}", "2:18", "reads itself"},
          {"tasks:\n  a: {value: 1}\n  b: {value: 1, when: tasks.a.output}", "3:23", "not upstream"},
          {"tasks:\n  a: {value: '{{ tasks.b.state }}'}\n  b: {value: 1, depends_on: a}", "2:18",
           "not upstream"},
          {"tools:\n  t:\n    shell: x\n    parameters: {type: object, properties: {amount: {}}}\n"
           "    approval: args.amont > 1\ntasks: {a: {value: 1}}",
           "5:15", "did you mean \"amount\""},
      },
      "\nparams: {queue: a}");
}

TEST(DagReferences, AnOpenSchemaAllowsAnyArgument) {
  const Dag dag = valid_dag(R"(
tools:
  a: {command: [x, "{{ args.any }}"], parameters: {type: object}}
  b: {command: [x, "{{ args.any }}"], parameters: {type: object, properties: {}, additionalProperties: true}}
tasks: {t: {value: 1}})");
  EXPECT_EQ(dag.tools.size(), 2U);
}

TEST(DagReferences, SecretsGoOnlyWhereTheyAreNotStored) {
  const CompiledDag refused = compile_dag_text(R"(
models:
  m: {api: scripted, name: &s "{{ secrets.A }}", settings: {user: *s}, answers: [*s]}
agents: {a: {model: m, instructions: *s}}
tasks: {t: {agent: a, prompt: *s}, u: {value: [*s]}})");
  ASSERT_EQ(refused.problems.size(), 6U) << problem_lines(refused);
  for (const Problem& problem : refused.problems) EXPECT_TRUE(contains(problem.message, "would be stored"));

  const Dag dag = valid_dag(R"(
models: {m: {api: openai-chat, name: x, base_url: "{{ secrets.A }}", headers: {h: "{{ secrets.B }}"}}}
tasks:
  t: {command: ["{{ secrets.C }}"], env: {V: "{{ secrets.D }}"}, stdin: {k: "{{ secrets.E }}"}}
  u: {http: {url: "{{ secrets.F }}", headers: {h: "{{ secrets.A }}"}, body: ["{{ secrets.G }}"]}})");
  EXPECT_EQ(dag.secret_names.secrets, (std::vector<std::string>{"A", "B", "C", "D", "E", "F", "G"}));
  EXPECT_TRUE(dag.secret_names.api_keys.empty());
}

constexpr std::string_view kDagThatReadsThroughAgents = R"(
models:
  plain: {api: scripted, answers: [x]}
  script: {api: scripted, answers: ["{{ tasks.a.output }}"]}
tools:
  tool: {command: [x, "{{ tasks.b.output }}"], approval: tasks.c.output}
agents:
  inner: {model: script, instructions: "{{ tasks.d.state }} {{ tasks.a.state }}", tools: [tool]}
  outer: {model: plain, tools: [inner]}
tasks:
  a: {value: 1}
  b: {value: 1, depends_on: a}
  c: {value: 1, depends_on: b}
  d: {value: 1, depends_on: c}
  t: {agent: outer, prompt: p, depends_on: )";

TEST(DagReferences, ATaskReadsWhatItsAgentsRead) {
  std::vector<std::string> reads =
      valid_dag(std::string(kDagThatReadsThroughAgents) + "d}").tasks.at(4).reads;
  std::ranges::sort(reads);
  EXPECT_EQ(reads, (std::vector<std::string>{"a", "b", "c", "d"}));
  EXPECT_TRUE(contains(problem_lines(compile_dag_text(std::string(kDagThatReadsThroughAgents) + "c}")),
                       R"(8:44: task "t" reads task "d", which is not upstream of it)"));
}

TEST(DagReferences, ATaskReadsOnlyTheDefaultsThatItKeeps) {
  const Dag dag = valid_dag(R"(
defaults: {env: {A: "{{ tasks.first.output }}"}}
tasks:
  first: {shell: x, env: {A: ""}}
  second: {shell: x, depends_on: first})");
  EXPECT_TRUE(dag.tasks.at(0).reads.empty());
  EXPECT_EQ(dag.tasks.at(1).reads, std::vector<std::string>{"first"});
}

}  // namespace
}  // namespace perdure
