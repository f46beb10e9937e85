#include "engine/replay/limits.hpp"
#include "tests/engine/dag_files.hpp"

namespace perdure {
namespace {

constexpr std::string_view kGuardedRest =
    "\nmodels: {m: {api: scripted, answers: [a]}}\ntasks: {t: {agent: a, prompt: p, on_interrupt: wait}}";

std::string agent_with(const std::string& keys) { return "agents: {a: {model: m, " + keys + "}}"; }

TEST(DagGuarding, RefusesABadGuardrailOrStopRule) {
  expect_dags_refused(
      {{agent_with("guardrails: [{name: g, match: x}]"), "1:37", "stage"},
       {agent_with("guardrails: [{name: g, stage: inptu, match: x}]"), "1:54", "input"},
       {agent_with("guardrails: [{name: g, stage: input}]"), "1:37", "match"},
       {agent_with("guardrails: [{name: g, stage: input, match: (}]"), "1:68", "regular expression"},
       {agent_with("guardrails: [{name: g, stage: input, when: output == 1}]"), "1:67",
        "only in an output guardrail"},
       {agent_with("guardrails: [{name: g, stage: input, match: x}, {name: g, stage: output, match: x}]"),
        "1:79", "another guardrail"},
       {agent_with("stop_when: rejectd"), "1:35", R"(did you mean "rejected")"},
       {agent_with("instructions: '{{ turns }}'"), "1:42", R"(only in "stop_when")"}},
      kGuardedRest);
}

TEST(DagGuarding, TakesAHundredGuardrails) {
  std::string list;
  for (std::size_t i = 0; i < Limits::kGuardrailsPerAgent; ++i)
    list += "{name: g" + std::to_string(i) + ", stage: input, match: x},";
  EXPECT_EQ(valid_dag(agent_with("guardrails: [" + list + "]").append(kGuardedRest))
                .agents.at("a")
                .guardrails.size(),
            100U);
  expect_dags_refused({{agent_with("guardrails: [" + list + "{}]"), "1:24", "the most is 100"}},
                      kGuardedRest);
}

TEST(DagGuarding, WarnsOfAGuardrailThatNobodyCanAnswer) {
  const CompiledDag compiled = compile_dag_text(
      agent_with("guardrails: [{name: g, stage: input, match: x, action: require_approval}]") +
      "\nmodels: {m: {api: scripted, answers: [a]}}\ntasks: {t: {agent: a, prompt: p}}");
  EXPECT_TRUE(contains(problem_lines(compiled), "warning: task \"t\" can call guardrail g (a)"));
}

TEST(DagGuarding, RefusesAKeyOrALimitThatCouldNotWork) {
  const std::string agent = "\n" + agent_with("tools: []");
  expect_dags_refused(
      {{"tools: {x: {shell: x, key: order}}" + agent, "1:28", "must read a value"},
       {"tools: {x: {shell: x, effect: read, key: '{{ args }}'}}" + agent, "1:37", "effect: read"},
       {"tools: {x: {shell: x, key: '{{ secrets.A }}'}}" + agent, "1:32", "secret"},
       {"defaults: {limits: {cost: 0}}" + agent, "1:27", "cost"},
       {"defaults: {limits: {cost: 1}}" + agent, "4:20", R"(model "m", which has no "price")"}},
      kGuardedRest);
}

TEST(DagGuarding, RefusesABadNotification) {
  expect_dags_refused(
      {{"notify: [{on: interupt, shell: x}]", "1:15", "interrupt"},
       {"notify: [{on: [], shell: x}]", "1:11", "is empty"},
       {"notify: [{on: interrupt, shell: 'x {{ event.id }}'}]", "1:36", "read the event from stdin"},
       {"notify: [{on: interrupt, command: [x, '{{ event.mesage }}']}]", "1:43", R"("message")"},
       {"notify: [{on: interrupt, command: [x, '{{ item }}']}]", "1:43", "event.item"}},
      "\ntasks: {t: {value: 1}}");
}

TEST(DagGuarding, ATaskOverridesDefaultLimitsOneByOne) {
  const Dag dag = valid_dag("defaults: {limits: {tokens: 9, tool_calls: 0}}\n" + agent_with("tools: []") +
                            "\nmodels: {m: {api: scripted, answers: [a]}}\n"
                            "tasks: {t: {agent: a, prompt: p, limits: {tokens: null}}}");
  EXPECT_EQ(dag.tasks.at(0).limits.tokens, std::nullopt);
  EXPECT_EQ(dag.tasks.at(0).limits.tool_calls, 0U);
}

TEST(Prices, CachedTokensHaveTheirOwnAndNoCountOverflows) {
  const Dag dag = valid_dag(
      "models: {m: {api: scripted, answers: [a], price: {input: 3, output: 15, cached_input: 0.3}}}\n"
      "tasks: {t: {value: 1}}");
  const ModelDef& model = dag.models.at("m");
  EXPECT_EQ(amount_of(priced({1, 1000, 100, 600, 200}, model).cost), 0.00288);
  Usage absurd = priced({1, UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX}, model);
  EXPECT_GT(absurd.cost, 0U);
  EXPECT_EQ((absurd += Usage{1, 5}).tokens(), UINT64_MAX);
}

}  // namespace
}  // namespace perdure
