// Files that would run, and quietly do the wrong thing.

#include <fmt/core.h>

#include "tests/engine/dag_files.hpp"

namespace perdure {
namespace {

// What the file is refused for, or "". A run that stored it must get it back either way.
std::string hazard_in(const std::string& json) {
  EXPECT_TRUE(restore_dag({"/dags/d.json", json})) << json;
  const CompiledDag compiled = compile_dag_text(json, "d.json");
  return compiled.dag ? "" : problem_lines(compiled);
}

std::string dag_with_task(std::string_view task) {
  return fmt::format(
      R"({{"params": {{"day": null}}, "tasks": {{"a": {{"value": 1}}, "b": {{"depends_on": "a", {}}}}}}})",
      task);
}

std::string dag_with_tool(std::string_view tool) {
  return fmt::format(R"({{"params": {{"base": null}}, "tasks": {{"a": {{"value": 1}}}}, "tools": {{"get": {{
    "parameters": {{"type": "object", "properties": {{"to": {{}}, "site": {{"enum": ["eu", "us"]}}}}}}, {}}}}}}})",
                     tool);
}

std::string tool_with_secret(std::string_view url) {
  return fmt::format(R"("http": {{"url": "{}", "headers": {{"Authorization": "{{{{ secrets.KEY }}}}"}}}})",
                     url);
}

TEST(DagHazards, AnExpressionWithoutItsBracesIsRefused) {
  for (const char* task :
       {R"("value": "params.day")", R"("value": {"sum": ["tasks.a.output + 1"]})",
        R"("command": ["x", "run.date"])", R"("command": ["x"], "env": {"DAY": "params.day"})",
        R"("http": {"url": "http://x/{{ run.id }}", "body": ["{{ run.id }}", "tasks.a.state"]})"})
    EXPECT_TRUE(contains(hazard_in(dag_with_task(task)), "would be passed on as plain text")) << task;
  EXPECT_TRUE(contains(hazard_in(dag_with_tool(R"("command": ["x", "args.to"])")), "as plain text"));

  for (const char* task : {R"("command": ["run.sh", "params.json", "tasks.txt", "args.to", "secrets.yaml"])",
                           R"("value": "params.day is the day")", R"("value": "{{ 'params.day' }}")"})
    EXPECT_EQ(hazard_in(dag_with_task(task)), "") << task;
}

TEST(DagHazards, ATemplateInAParamsDefaultIsRefused) {
  const auto with_default = [](std::string_view text) {
    return fmt::format(R"({{"params": {{"day": "{}"}}, "tasks": {{"a": {{"value": 1}}}}}})", text);
  };
  EXPECT_TRUE(contains(hazard_in(with_default("{{ run.date }}")), "is data"));
  EXPECT_EQ(hazard_in(with_default("Dear {{ name }}")), "");
}

TEST(DagHazards, AModelCannotChooseWhereASecretGoes) {
  constexpr std::string_view kRefusal = "whichever host the model names";
  for (const char* url : {"{{ args.to }}", "{{ trim(args.to) }}.shop.example/x", "https://{{ args.to }}/x",
                          "https://shop.example{{ args.to }}", "https://{{ args.to }}.com:8443/a.b.c",
                          "https://me:pw@{{ args.to }}?a.b.c"})
    EXPECT_TRUE(contains(hazard_in(dag_with_tool(tool_with_secret(url))), kRefusal)) << url;
  for (const char* tool : {R"("http": "{{ args.to }}?key={{ secrets.KEY }}")",
                           R"("http": {"url": "{{ args.to }}", "body": {"keys": ["{{ secrets.KEY }}"]}})"})
    EXPECT_TRUE(contains(hazard_in(dag_with_tool(tool)), kRefusal)) << tool;

  for (const char* url : {"https://shop.example/{{ args.to }}", "https://{{ args.to }}.shop.example/x",
                          "https://{{ args.to }}.{{ params.base }}/x", "https://{{ args.site }}/x",
                          "{{ params.base }}/{{ args.to }}", "{{ params.base[args.site] }}/x",
                          "https://shop.example:{{ args.to }}/x"})
    EXPECT_EQ(hazard_in(dag_with_tool(tool_with_secret(url))), "") << url;
  EXPECT_EQ(hazard_in(dag_with_tool(R"("http": "{{ args.to }}")")), "");
  EXPECT_EQ(hazard_in(dag_with_tool(tool_with_secret("{{ args.to }}") + R"(, "approval": "always")")), "");
}

TEST(DagHazards, APatternCountsOnlyIfItFixesTheHost) {
  const auto with_pattern = [](std::string_view pattern) {
    std::string dag = dag_with_tool(tool_with_secret("{{ args.to }}"));
    const std::string schema = to_json(JsonObject{{"type", "string"}, {"pattern", Json(pattern)}});
    return hazard_in(dag.replace(dag.find("{}"), 2, schema));
  };
  for (const char* pattern :
       {"^https?://", "https://shop[.]example/", "^https://shop[.]example", "^https://api.shop.example/",
        "^https://shop[.]example/?", "^https://shop[.]example/a|b", "^https://[a-z]+[.]example/",
        "^https://.*[.]shop[.]example/", "^https://shop[.]example(/|$)?", "^[a-z.]+$"})
    EXPECT_TRUE(contains(with_pattern(pattern), "fixes the host")) << pattern;
  for (const char* pattern : {"^https://shop[.]example/", R"(^https?://(eu|us)\.shop\.example:8443/(a|b)$)",
                              R"(^https://[a-z0-9-]+\.shop\.example(/|$))", "^https://shop[.]example(/.*)?$",
                              "^https://a[.]example/[|]|^https://b[.]example$", "^[a-z]+[.]shop[.]example$"})
    EXPECT_EQ(with_pattern(pattern), "") << pattern;
}

}  // namespace
}  // namespace perdure
