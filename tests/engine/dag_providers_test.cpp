#include "engine/dag/ids.hpp"
#include "tests/engine/dag_files.hpp"

namespace perdure {
namespace {

constexpr std::string_view kOneValueTask = "\ntasks: {t: {value: 1}}";

TEST(DagProviders, RefusesABadServer) {
  expect_dags_refused(
      {{"tools: {f: {mcp: {}}}", "1:13", "command, url"},
       {"tools: {f: {mcp: {command: npx server}}}", "1:28", "must be a list"},
       {"tools: {f: {mcp: {command: [x], headers: {}}}}", "1:33", R"(a server with a "url")"},
       {"tools: {f: {mcp: {url: 'http://a', env: {}}}}", "1:36", R"(a server with a "command")"},
       {"tools: {f: {mcp: {command: ['{{ args.a }}']}}}", "1:33", "args"},
       {"tools: {f: {key: a, mcp: {command: [x]}}}", "1:13", "single tools"},
       {"tools: {f: {mcp: {command: [x], tools: []}}}", "1:33", "leave it out"},
       {"tools: {f: {mcp: {command: [x], tools: {a: {aproval: always}}}}}", "1:45", R"("approval")"}},
      kOneValueTask);
}

TEST(DagProviders, RefusesABadModelOrSchema) {
  const std::string model = "models: {m: {api: anthropic, name: x, ";
  expect_dags_refused(
      {{model + "fallback: n}}", "1:49", "not defined"},
       {model + "fallback: m}}", "1:49", "m -> m"},
       {model + "settings: {system: a}}}", "1:50", "Perdure decides"},
       {model + "max_concurrency: 0}}", "1:56", "max_concurrency"},
       {"models: {m: {api: code, name: x}}", "1:19", "api"},
       {model + "}}\nagents: {a: {model: m, output_schema: {typ: object}}}", "2:40", R"("type")"},
       {model + "}}\nagents: {a: {model: m, output_retries: 1}}", "2:24", "output_schema"}},
      kOneValueTask);
}

TEST(DagProviders, AProvidersOwnKeyIsMaskedAndGoesNowhereElse) {
  const Dag dag = valid_dag(
      "models: {a: {api: anthropic, name: x}, b: {api: openai-responses, name: x, base_url: 'http://h'}}" +
      std::string(kOneValueTask));
  EXPECT_EQ(dag.secret_names.api_keys, std::vector<std::string>{"ANTHROPIC_API_KEY"});
  EXPECT_EQ(api_key_variable(dag.models.at("b")), "");
}

TEST(DagProviders, ACostLimitNeedsThePriceOfAFallbackToo) {
  expect_dags_refused({{"tasks: {t: {agent: a, prompt: p, limits: {cost: 1}}}", "1:20", R"(model "n")"}},
                      "\nagents: {a: {model: m}}\nmodels: {n: {api: anthropic, name: x}, "
                      "m: {api: anthropic, name: x, fallback: n, price: {input: 1, output: 1}}}");
}

TEST(DagProviders, AnIncludedFallbackIsStoredWithTheRun) {
  const CompiledDag compiled =
      compile_dag("include: s.yaml\ntasks: {t: {agent: a, prompt: p}}", "/d.yaml", "d.yaml",
                  [](const std::string&) -> Result<std::string> {
                    return "agents: {a: {model: m}}\nmodels: {n: {api: anthropic, name: x}, "
                           "m: {api: anthropic, name: x, fallback: n}}";
                  });
  ASSERT_NE(compiled.dag, nullptr) << problem_lines(compiled);
  EXPECT_EQ((*restore_dag(compiled.dag->source))->models.size(), 2U);
}

TEST(DagProviders, AnyNameOfAToolCanBeMadeAcceptable) {
  for (const std::string& name : {std::string(), std::string("9é.x"), std::string(200, '-')})
    EXPECT_EQ(check_tool_name(acceptable_tool_name(name)), "") << name;
}

TEST(DagProviders, AForeignSchemaKeepsWhatCanBeChecked) {
  const Schema schema = Schema::compile_what_is_known(json_of(
      R"({"odd": 1, "required": ["a"], "properties": {"a": {"anyOf": [{"type": "string", "pattern": "("}]}}})"));
  EXPECT_TRUE(schema.check(json_of(R"({"a": "x"})")).empty());
  EXPECT_EQ(schema.check(json_of(R"({"a": 1})")).size(), 1U);
  EXPECT_EQ(schema.check(json_of("{}")).size(), 1U);
  const Json either = json_of(R"({"oneOf": [{"pattern": "(?<=a)b"}, {"pattern": "^c"}]})");
  EXPECT_TRUE(Schema::compile_what_is_known(either).check(Json("c")).empty());
}

}  // namespace
}  // namespace perdure
