#include "engine/dag/recognise.hpp"
#include "tests/engine/dag_files.hpp"

namespace perdure {
namespace {

std::string saved_as_utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8U : unit & 0xFFU);
    bytes += static_cast<char>(big_endian ? unit & 0xFFU : unit >> 8U);
  }
  return bytes;
}

TEST(DagDocument, EveryWayOfSavingGivesTheSameDag) {
  const std::string clean = "tasks:\n  a:\n    shell: |\n      echo é€😀\n      true\n";
  const std::u16string wide = u"tasks:\r\n  a:\r\n    shell: |\r\n      echo é€😀\r\n      true\r\n";
  for (const std::string& bytes : {
           clean,
           "\xEF\xBB\xBF" + clean,
           "%YAML 1.2\n---\n" + clean + "...\n",
           "---\n" + clean + "---\n",
           std::string("tasks:\r\n  a:\r\n    shell: |\r\n      echo é€😀\r\n      true\r\n"),
           std::string("tasks:\r  a:\r    shell: |\r      echo é€😀\r      true\r"),
           saved_as_utf16(u"\uFEFF" + wide, false),
           saved_as_utf16(u"\uFEFF" + wide, true),
           std::string("{\n\t\"tasks\": {\"a\": {\"shell\": \"echo \\u00e9€\\ud83d\\ude00\\ntrue\\n\"}}}"),
       }) {
    EXPECT_EQ(valid_dag(bytes).source.document, R"({"tasks":{"a":{"shell":"echo é€😀\ntrue\n"}}})") << bytes;
  }
}

TEST(DagDocument, ADagThatCannotBeDecodedIsStillRecognised) {
  for (const bool big_endian : {false, true}) {
    EXPECT_TRUE(
        is_dag_file(saved_as_utf16(u"id: é\r\ntasks:\r\n  a: {value: 1}", big_endian), "a.yaml", false));
    EXPECT_FALSE(is_dag_file(saved_as_utf16(u"name: notes\r\n", big_endian), "a.yaml", false));
  }
}

TEST(DagDocument, NamesTheCauseOfUnreadableYaml) {
  using namespace std::string_literals;
  expect_dags_refused({
      {"", "1:1", "the file is empty"},
      {"\xEF\xBB\xBF \n", "1:1", "the file is empty"},
      {"# nothing\n", "1:1", "empty but for comments"},
      {"- a\n", "1:1", "must be a map with the key \"tasks\", not a list"},
      {"tasks:\n  a: {value: é caf\xE9}", "2:19", "0xE9 is not UTF-8; the file may be in Latin-1"},
      {"\xFF\xFE\0\0t\0\0\0"s, "1:1", "UTF-32"},
      {saved_as_utf16(u"\uFEFFid: a\nx", false) + "\x3D\xD8", "2:2", "half a character"},
      {saved_as_utf16(u"id: a", false), "1:2", "UTF-16 without a byte-order mark"},
      {saved_as_utf16(u"id: a", true), "1:1", "UTF-16 without a byte-order mark"},
      {saved_as_utf16(u"\uFEFFid: a", false) + "x", "1:6", "half a character"},
      {"tasks: \x1B", "1:8", "U+001B"},
      {"description: a\u2028b", "1:15", "U+2028"},
      {"tasks:\n\ta: {value: 1}", "2:1", "indented with a tab"},
      {"tasks:\n  a:\n    value: 1\n\tretries: 1", "4:1", "indented with a tab"},
      {"tasks:\n\u00A0\u00A0a: {value: 1}", "2:1", "non-breaking space"},
      {"tasks:\n  a:\n    value:\u00A01", "3:11", "non-breaking space"},
      {"tasks:\n  a:\n    retries: 1\n    value:\u00A01\n", "4:11", "non-breaking space"},
      {"tasks:\n  a: {command: [echo, “hi”]}", "2:23", "curly quote"},
      {"tasks:\n  a:\n    value: “a: b”", "3:12", "curly quote"},
      {"tasks:\n  a:\n    value: {{ params.x }}", "3:12", "put the whole value in quotes"},
      {"tasks:\n  a:\n    value: {{ params.x }} more", "3:12", "put the whole value in quotes"},
      {"tasks:\n  a: {command: [echo, -n{{ params.x }}]}", "2:25", "put the whole value in quotes"},
      {"tasks:\n  a:\n    value: \"open\n  b: {value: 1}", "3:12", "never closed"},
      {"tasks:\n  a:\n    value: \"open\n  b:\n    value: \"x\"", "3:12", "runs on to line 5"},
      {"tasks:\n  a:\n    shell: echo note: this", "3:21", "quote text that contains"},
      {"tasks:\n  a:\n    shell: \"grep \\d\"", "3:18", "single quotes"},
      {"tasks:\n  a:\n    command: [a, b\n  b: {value: 1}", "4:4", "brackets opened on line 3"},
      {"tasks: {a: {value: 1}}\n---\nid: b", "3:1", "second YAML document"},
      {"tasks: !include more.yaml", "1:8", "tag !include"},
      {"tasks: !!set {a}", "1:8", "tag !!set"},
      {"tasks:\n  a:\n    shell: ! grep x", "3:12", "quote text that starts with !"},
      {"%TAG ! tag:x,2000:\n---\nid: a", "1:1", "%TAG"},
      {"x-a: &base 1\ntasks: *bse", "2:8", "did you mean \"base\""},
      {"tasks: &t {a: *t}", "1:15", "inside the value"},
      {"tasks: {a: {value: 1, <<: 3}}", "1:27", "merges a map"},
      {"[a]: 1", "1:1", "a key must be text"},
      {"tasks:\n  a: {value: 1}\n  \"a\": {value: 2}", "3:3", "duplicate key \"a\""},
      {"tasks: {a: {value: [.inf]}}", "1:21", "cannot be held"},
      {"tasks: {a: {value: .NaN}}", "1:20", "cannot be held"},
      {"tasks: {a: {value: 1e999}}", "1:20", "cannot be held"},
      {"tasks: {a: {value: 18446744073709551616}}", "1:20", "cannot be held"},
      {"tasks: {a: {value: -9223372036854775809}}", "1:20", "cannot be held"},
  });
}

TEST(DagDocument, ProseKeepsItsPunctuation) {
  const Dag dag = valid_dag("description: “Hi,” it’s 10\u00A0km\ntasks: {a: {value: 1}}");
  EXPECT_EQ(dag.description, "“Hi,” it’s 10\u00A0km");
}

TEST(DagDocument, NamesTheCauseOfUnreadableJson) {
  expect_dags_refused(
      {
          {"{\"tasks\": {\"é\": 1,\n}}", "2:1", "no comma before"},
          {"{\n// why\n}", "2:1", "no comments"},
          {"```json\n{}\n```", "1:1", "code fence"},
          {R"({"tasks": NaN})", "1:11", "no NaN"},
          {"{'tasks': 1}", "1:2", "double quotes"},
          {"{“tasks”: 1}", "1:2", "curly quote"},
          {"{\"tasks\": ", "1:11", "invalid JSON"},
          {"{\"tasks\": {\"a\": {\"value\": \"é\", \"v\\u0061lue\": 2}}}", "1:32", "duplicate key \"value\""},
          {"{\"tasks\": {\n\t\"a\": {\"value\": 1, \"retries\": -1}}}", "2:31", "whole number"},
          {R"({"tasks": {"a": {"command": ["a", null]}}})", "1:35", "has no value"},
      },
      "", "d.json");
}

TEST(DagDocument, ReadsTheJsonThatLibyamlCannot) {
  const std::string key(2000, 'k');
  const std::string value = "{\"" + key + R"(":"a\/b\\","<<":{"x":-1.5e-7}})";
  const Dag dag = valid_dag("{\"params\":\t{\"p\":" + value + R"(},"tasks":{"a":{"value":1}}})", "d.json");
  EXPECT_EQ(dag.params.at("p"), json_of(value));
}

TEST(DagDocument, ScalarsFollowTheCoreSchemaAndKeepTheirValue) {
  const Dag dag = valid_dag(R"(
params:
  p: [no, on, True, ~, 007, 01.5, 0x1F, 0o17, +5, 1.50, 1e3, .5, 1_000, 1:30, 2026-03-01, "1", !!str 2,
      !!int "3", 18446744073709551615, -9223372036854775808, 1e, 0x, -, 1e300]
tasks: {a: {value: 1, allow_failure: yes}, b: {value: 1, allow_failure: Off}})");
  EXPECT_EQ(dag.params.at("p"), json_of(R"(["no", "on", true, null, "007", "01.5", 31, 15, 5, 1.5, 1000, 0.5,
      "1_000", "1:30", "2026-03-01", "1", "2", 3, 18446744073709551615, -9223372036854775808, "1e", "0x", "-",
      1e300])"));
  EXPECT_TRUE(dag.tasks.at(0).allow_failure);
  EXPECT_FALSE(dag.tasks.at(1).allow_failure);
  EXPECT_EQ((*restore_dag(dag.source))->params, dag.params);
}

TEST(DagDocument, TextKeepsItsSpellingAlsoWhenRestored) {
  const Dag compiled = valid_dag(R"(
id: 1.10
params: {version: &v 1.10}
tasks:
  1.20:
    command: [echo, 007, *v, true, 0x1F, 1e3, null, ~, .inf, 99999999999999999999999]
    env: {A: 1.0, B: False}
    stdin: 0x10
  b: {shell: true, depends_on: 1.20})");
  const auto restored = restore_dag(compiled.source);
  ASSERT_TRUE(restored) << restored.error().message;
  for (const Dag& dag : {compiled, **restored}) {
    EXPECT_EQ(dag.id, "1.10");
    EXPECT_EQ(dag.params.at("version"), Json(1.1));
    const ProcessDef& process = process_of_task(dag, 0);
    EXPECT_EQ(template_outline(process.argv),
              "echo|007|1.10|true|0x1F|1e3|null|~|.inf|99999999999999999999999|");
    EXPECT_EQ(template_outline(process.env), "A=1.0;B=False;");
    EXPECT_EQ(template_outline(std::get<Template>(process.input->content)), "0x10");
    EXPECT_EQ(template_outline(process_of_task(dag, 1).argv), "/bin/sh|-c|true|");
    EXPECT_EQ(dag.tasks.at(1).depends_on, std::vector<std::string>{"1.20"});
    EXPECT_EQ(dag.source, compiled.source);
  }
}

TEST(DagDocument, OwnKeysWinOverMergesAndEarlierMergesOverLater) {
  const Dag dag = valid_dag(R"(
x-one: &one {a: 1, b: 1}
x-two: &two {<<: {d: 2}, b: 2, c: 2}
x-ignored: .inf
tasks: {t: {value: {z: 0, <<: [*one, *two], a: 3}}, u: {value: {"<<": 1}}})");
  EXPECT_EQ(dag.source.document,
            R"({"tasks":{"t":{"value":{"z":0,"b":1,"d":2,"c":2,"a":3}},"u":{"value":{"<<":1}}}})");
}

TEST(DagDocument, AStoredDocumentThatIsDamagedIsAnError) {
  for (const char* document : {"", "{", "[]", R"({"tasks":{"a":{"value":1,"poll":"1m"}}})"}) {
    const auto restored = restore_dag({"/dags/d.yaml", document});
    ASSERT_FALSE(restored);
    EXPECT_EQ(restored.error().type, errors::kInvalidDag);
  }
}

}  // namespace
}  // namespace perdure
