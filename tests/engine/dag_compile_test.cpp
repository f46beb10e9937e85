#include "tests/engine/dag_files.hpp"

namespace perdure {
namespace {

constexpr std::string_view kDagWithEverySection = R"(
params: {queue: billing}
models:
  local:
    api: openai-chat
    name: qwen3
    base_url: "{{ secrets.BASE }}/v1"
    headers: {X-Queue: "{{ params.queue }}"}
    settings: {temperature: 0.2}
    timeout: 1h30m
    request_retries: 0
  hosted: {api: openai-chat, name: gpt}
  keyed: {api: openai-chat, name: gpt, api_key_env: TEAM_2_KEY}
  script:
    api: scripted
    answers:
      - {text: Looking., calls: [{tool: lookup, arguments: {order: 17}}, {tool: lookup}]}
      - 1.10
tools:
  lookup: {command: [./lookup.sh], effect: read, approval: never, on_error: fail, timeout: 90}
  refund:
    description: Refund an order.
    parameters: {type: object, properties: {amount: {type: number}}, required: [amount]}
    http: {url: "https://pay.example/r", headers: {Authorization: "Bearer {{ secrets.PAY }}"}}
    approval: "{{ args.amount > 100 }}"
  wipe: {shell: "awk '{{ print }}'; docker ps -f '{{json .args}}'", approval: always}
agents:
  support: {model: script, instructions: Settle it., tools: [specialist, lookup, lookup]}
  specialist: {model: local, description: Knows orders., tools: refund}
tasks:
  get: {http: "http://x.example/{{ run.date }}", output: json}
  post: {http: {url: "http://x.example", body: {a: 1}}, effect: once, when: off}
  put: {http: {url: "http://x.example", method: put}, depends_on: [get, post, get], trigger_rule: one_done}
  settle: {agent: support, prompt: "In {{ params.queue }}", limits: {turns: 8}, on_interrupt: fail}
)";

TEST(DagCompile, ReadsModels) {
  const Dag dag = valid_dag(kDagWithEverySection);
  const ModelDef& local = dag.models.at("local");
  EXPECT_EQ(template_outline(*local.base_url), "<$BASE>/v1");
  EXPECT_EQ(template_outline(local.headers), "X-Queue=<params.queue>;");
  EXPECT_EQ(std::get<Json>(local.settings.content), json_of(R"({"temperature": 0.2})"));
  EXPECT_EQ(local.timeout, std::chrono::minutes(90));
  EXPECT_EQ(local.request_retries, 0U);
  const std::vector<ScriptedAnswer>& answers = dag.models.at("script").answers;
  EXPECT_EQ(std::get<Json>(answers.at(0).calls.at(0).arguments.content), json_of(R"({"order": 17})"));
  EXPECT_EQ(std::get<Json>(answers.at(0).calls.at(1).arguments.content), json_of("{}"));
  EXPECT_EQ(template_outline(answers.at(1).text), "1.10");
  EXPECT_EQ(dag.secret_names.secrets, (std::vector<std::string>{"BASE", "PAY"}));
  EXPECT_EQ(dag.secret_names.api_keys, (std::vector<std::string>{"OPENAI_API_KEY", "TEAM_2_KEY"}));
}

TEST(DagCompile, ReadsToolsAndAgents) {
  const Dag dag = valid_dag(kDagWithEverySection);
  const ToolDef& lookup = dag.tools.at("lookup");
  EXPECT_EQ(lookup.parameters, json_of(R"({"type": "object", "properties": {}})"));
  EXPECT_EQ(lookup.effect, ToolEffect::kRead);
  EXPECT_EQ(lookup.on_error, OnError::kFail);
  EXPECT_EQ(lookup.timeout, std::chrono::seconds(90));
  EXPECT_FALSE(lookup.approval);
  const ToolDef& refund = dag.tools.at("refund");
  EXPECT_EQ(refund.effect, ToolEffect::kOnce);
  EXPECT_EQ(std::get<HttpDef>(refund.target).method, "POST");
  EXPECT_EQ(refund.approval->source(), "args.amount > 100");
  EXPECT_FALSE(refund.schema.check(json_of("{}")).empty());
  EXPECT_EQ(dag.tools.at("wipe").approval->source(), "true");
  EXPECT_EQ(dag.agents.at("support").tools, (std::vector<std::string>{"specialist", "lookup"}));
}

TEST(DagCompile, ReadsTasks) {
  const Dag dag = valid_dag(kDagWithEverySection, "daily.v2.yaml");
  EXPECT_EQ(dag.id, "daily.v2");
  std::string methods;
  for (const std::size_t task : {0U, 1U, 2U}) {
    methods += std::get<HttpDef>(std::get<CallWork>(dag.tasks.at(task).work).target).method + " ";
  }
  EXPECT_EQ(methods, "GET POST PUT ");
  EXPECT_EQ(dag.tasks[0].output, OutputFormat::kJson);
  EXPECT_EQ(std::get<CallWork>(dag.tasks[1].work).effect, ToolEffect::kOnce);
  EXPECT_EQ(dag.tasks[1].when->source(), "false");
  EXPECT_EQ(dag.tasks[2].depends_on, (std::vector<std::string>{"get", "post"}));
  EXPECT_EQ(dag.tasks[2].trigger_rule, TriggerRule::kOneDone);
  const auto& settle = std::get<AgentWork>(dag.tasks.at(dag.task_index.at("settle")).work);
  EXPECT_EQ(template_outline(settle.prompt), "In <params.queue>");
  EXPECT_EQ(dag.tasks.at(dag.task_index.at("settle")).limits.turns, 8U);
}

TEST(DagCompile, TasksOverrideDefaults) {
  using namespace std::chrono_literals;
  const Dag dag = valid_dag(R"(
defaults: {retries: 2, retry_delay: 2h, timeout: 5m, allow_failure: true, env: {A: 1, B: 2}, limits: {turns: 3}}
models: {m: {api: scripted, answers: [x]}}
agents: {a: {model: m}}
tasks:
  plain: {shell: x}
  own: {shell: x, retries: 0, retry_delay: 1.5, retry_backoff: 1.5, timeout: null, env: {A: 3}, allow_failure: no}
  capped: {agent: a, prompt: p, max_retry_delay: 1m})");
  const TaskDef& plain = dag.tasks.at(0);
  EXPECT_EQ(plain.retry.retries, 2U);
  EXPECT_EQ(plain.retry.max_delay, 2h);
  EXPECT_EQ(plain.timeout, 5min);
  EXPECT_TRUE(plain.allow_failure);
  const TaskDef& own = dag.tasks.at(1);
  EXPECT_EQ(own.retry.retries, 0U);
  EXPECT_EQ(own.retry.delay, 1500ms);
  EXPECT_EQ(own.retry.backoff, 1.5);
  EXPECT_EQ(own.retry.max_delay, 1h);
  EXPECT_FALSE(own.timeout || own.allow_failure);
  EXPECT_EQ(template_outline(process_of_task(dag, 1).env), "B=2;A=3;");
  EXPECT_EQ(dag.tasks.at(2).retry.max_delay, 1min);
  EXPECT_EQ(dag.tasks.at(2).limits.turns, 3U);
}

TEST(DagCompile, ReportsEveryProblemInTheFilesOrder) {
  EXPECT_EQ(problem_lines(compile_dag_text(R"(tasks:
  tickets: {comand: [ls]}
  settle: {value: 1, depends_on: [tikets], value: 2}
  a: {value: 1, depends_on: b}
  b: {value: 1, depends_on: c}
  c: {value: 1, depends_on: [a, b]}
  d: {value: 1, depends_on: d}
retention: 30
)")),
            R"(d.yaml:2:13: task "tickets": "comand" is an unknown key; did you mean "command"?
d.yaml:3:35: task "settle" depends on "tikets", which does not exist; did you mean "tickets"?
d.yaml:3:44: duplicate key "value"; remove or rename one
d.yaml:4:29: task "a" depends on itself, in a cycle: a -> b -> c -> a
d.yaml:7:29: task "d" depends on itself, in a cycle: d -> d
d.yaml:8:12: "retention" needs a unit, as in 30d
)");
}

TEST(DagCompile, WarnsWithoutRefusing) {
  const CompiledDag gated = compile_dag_text(kDagWithEverySection);
  ASSERT_EQ(gated.problems.size(), 1U);
  EXPECT_TRUE(
      contains(problem_lines(gated), "34:19: warning: task \"settle\" can call refund (specialist);"));
  EXPECT_TRUE(contains(problem_lines(gated), "UnsupportedToolDeferralError"));

  const CompiledDag slip =
      compile_dag_text(R"(models: {m: {api: scripted, answers: [{calls: [{tool: nothing}]}]}}
tasks: {a: {value: 1}})");
  EXPECT_NE(slip.dag, nullptr);
  EXPECT_TRUE(contains(problem_lines(slip), "neither a tool nor an agent"));
}

TEST(DagCompile, RefusesBadTasks) {
  expect_dags_refused({
      {"id: a", "1:1", "the file needs \"tasks\""},
      {"tasks:", "1:1", "at least one task"},
      {"tasks: [a]", "1:8", "must be a map"},
      {"tasks: {a: ls}", "1:12", "task \"a\" must be a map"},
      {"tasks: {a: {prompt: x}}", "1:9", "needs one of agent, command, shell, http, value"},
      {"tasks: {'a:b': {value: 1}}", "1:9", "needs another name"},
      {"tasks: {a: {shell: x, value: 1}}", "1:23", "cannot go with \"shell\""},
      {"tasks: {a: {command: ls -l}}", "1:22", R"(like ["ls", "-l"]; for a line of shell, use "shell")"},
      {"tasks: {a: {command: []}}", "1:22", "must start with the program"},
      {"tasks: {a: {command: [a, [b]]}}", "1:26", "an item of \"command\" must be text, not a list"},
      {R"(tasks: {a: {command: [a, "\0"]}})", "1:26", "NUL"},
      {"tasks: {a: {shell: 'echo {{ run.id }}'}}", "1:26", R"("env" and write "$NAME", or in "stdin")"},
      {"tasks: {a: {shell: 'x {{secrets.A}}'}}", "1:23", "takes no templates"},
      {"tasks: {a: {shell: x, env: {A-B: 1}}}", "1:29", "not a variable name"},
      {"tasks: {a: {shell: x, env: {A: }}}", "1:29", "has no value"},
      {"tasks: {a: {shell: x, prompt: p}}", "1:23", "applies only to agent tasks"},
      {"tasks: {a: {value: 1, limits: {}}}", "1:23", "applies only to agent, command and shell tasks"},
      {"tasks: {a: {value: 1, model: m}}", "1:23", "applies only to command and shell tasks"},
      {"tasks: {a: {shell: x, needs: b}}", "1:23", "did you mean \"depends_on\""},
      {"tasks: {a: {shell: x, retries:3}}", "1:23", "space after its colon"},
      {"tasks: {a: {value: 1, effect: once}}", "1:23", "applies only to command, shell and http"},
      {"tasks: {a: {value: 1, output: json}}", "1:23", "applies only to"},
      {"tasks: {a: {value: 1, retries: 1.5}}", "1:32", "whole number"},
      {"tasks: {a: {value: 1, retry_backoff: 0.5}}", "1:38", "from 1 to 100"},
      {"tasks: {a: {value: 1, timeout: 0}}", "1:32", "longer than zero"},
      {"tasks: {a: {value: 1, timeout: soon}}", "1:32", "not a duration"},
      {"tasks: {a: {value: 1, allow_failure: 1}}", "1:38", "true or false"},
      {"tasks: {a: {value: 1, trigger_rule: all-done}}", "1:37", "did you mean \"all_done\""},
      {"tasks: {a: {value: 1, depends_on: 'b, c'}}", "1:35", "as a list"},
      {"tasks: {a: {value: 1, when: '{{ run.id }} == 1'}}", "1:29", "one expression"},
      {"tasks: {a: {agent: b, prompt: p}}", "1:20", "not defined under \"agents\""},
      {"tasks: {a: {http: 'http://x', env: {}}}", "1:31", "applies only to command and shell"},
      {"tasks: {a: {http: 'file:///x'}}", "1:19", "http:// or https://"},
      {"tasks: {a: {http: ''}}", "1:19", "http:// or https://"},
      {"tasks: {a: {http: 'http:///x'}}", "1:19", "no host"},
      {"tasks: {a: {http: 'http://x/a b'}}", "1:19", "%20"},
      {"tasks: {a: {http: {method: GET}}}", "1:13", "needs \"url\""},
      {"tasks: {a: {http: {url: 'http://x', method: PSOT}}}", "1:45", "did you mean \"POST\""},
      {"tasks: {a: {http: {url: 'http://x', headers: {a b: 1}}}}", "1:47", "not a header name"},
      {"tasks: {a: {http: {url: 'http://x', headers: {a: 1, A: 2}}}}", "1:53", "given twice"},
      {R"(tasks: {a: {http: {url: 'http://x', headers: {a: "1\n2"}}}})", "1:50", "line break"},
  });
  expect_dags_refused({{"tasks: {a: {value: 1}}", "1:1", "set \"id\""}}, "", "my dag.yaml");
}

TEST(DagCompile, RefusesBadModelsToolsAndAgents) {
  const std::string model = "\nmodels: {m: {api: scripted, answers: [x]}}";
  expect_dags_refused(
      {
          {"id: -a", "1:5", "not a valid id"},
          {"defaults: {shell: x}", "1:12", "unknown key"},
          {"models: {m: {name: x}}", "1:10", "needs \"api\""},
          {"models: {m: {api: openai-chat}}", "1:10", "needs \"name\""},
          {"models: {m: {api: openai-chat, name: x, settings: {n: 2}}}", "1:52", "cannot be set"},
          {"models: {m: {api: openai-chat, name: x, base_url: 'localhost:80'}}", "1:51", "http://"},
          {"models: {m: {api: openai-chat, name: x, api_key_env: $KEY}}", "1:54", "bare name"},
          {"models: {m: {api: openai-chat, name: x, answers: [a]}}", "1:41", "only to scripted"},
          {"models: {m: {api: scripted, answers: []}}", "1:29", "is empty"},
          {"models: {m: {api: scripted, answers: [a], timeout: 1}}", "1:43", "not scripted"},
          {"tools: {1st: {shell: x}}", "1:9", "cannot start with a digit"},
          {"tools: {t: {description: x}}", "1:9", "needs one of command, shell, http"},
          {"tools: {t: {shell: x, approval: alwys}}", "1:33", "did you mean \"always\""},
          {"tools: {t: {shell: x, approval: }}", "1:23", "has no value"},
          {"tools: {t: {shell: x, parameters: {type: string}}}", "1:35", "Schema of an object"},
          {"tools: {t: {shell: x, parameters: {type: object, properties: {a: {type: txt}}}}}", "1:67",
           "in \"parameters\""},
          {"agents: {a: {model: n}}" + model, "1:21", "did you mean \"m\""},
          {"agents: {a: {model: m, tools: [zz]}}" + model, "1:32", "neither a tool nor an agent"},
          {"agents: {a: {model: m}}\ntools: {a: {shell: x}}" + model, "1:10", "name of a tool"},
          {"agents: {a: {model: m, tools: [b]}, b: {model: m, tools: [a]}}" + model, "1:10", "a -> b -> a"},
      },
      "\ntasks: {t: {value: 1}}");
}

TEST(DagCompile, NeverRepeatsAnApiKey) {
  for (const std::string key : {"api_key_env: sk-Zq81", "api_key_env: gsk_Zq81aaaaaaaaaaaaaaaaaaaa",
                                "api_key: Zq81", "api_key:Zq81", "api_key_env: Zq81/x"}) {
    const CompiledDag compiled =
        compile_dag_text("tasks: {t: {value: 1}}\nmodels: {m: {api: openai-chat, name: x, " + key + "}}");
    EXPECT_EQ(compiled.dag, nullptr);
    EXPECT_FALSE(contains(problem_lines(compiled), "Zq81")) << key;
  }
}

TEST(DagCompile, ARetentionThatMayBeASlipIsNotTakenAtItsWord) {
  const auto with = [](const std::string& value) {
    return compile_dag_text("retention: " + value + "\ntasks: {a: {value: 1}}");
  };
  EXPECT_EQ(with("30d").dag->retention, std::chrono::days(30));
  EXPECT_EQ(problem_lines(with("30d")), "");
  EXPECT_EQ(with("null").dag->retention, std::nullopt);
  EXPECT_TRUE(contains(problem_lines(with("6m")), "minutes or months; write 6min"));
  for (const char* refused : {"30", "'1.5'", "0d", "forever", "[30d]"})
    EXPECT_EQ(with(refused).dag, nullptr) << refused;
}

}  // namespace
}  // namespace perdure
