#include <fmt/core.h>

#include "engine/dag/includes.hpp"
#include "tests/engine/dag_files.hpp"

namespace perdure {
namespace {

class DagIncludes : public testing::Test {
 protected:
  CompiledDag compile(const std::string& include, const std::string& rest = "tasks: {a: {value: 1}}") {
    return compile_dag("include: " + include + "\n" + rest, "/dags/d.yaml", "dags/d.yaml",
                       [&](const std::string& path) -> Result<std::string> {
                         const auto file = files_.find(path);
                         if (file == files_.end()) return Error{errors::kUsage, "cannot read " + path};
                         return file->second;
                       });
  }

  std::string document() {
    const CompiledDag compiled = compile("lib/agents.yaml", kUser);
    EXPECT_EQ(problem_lines(compiled), "");
    return compiled.dag ? compiled.dag->source.document : "";
  }

  static constexpr const char* kUser = "params: {p: 1}\ntools:\ntasks: {a: {agent: payer, prompt: p}}";
  std::map<std::string, std::string> files_{
      {"/dags/lib/agents.yaml", R"(include: [../../shared/tools.yaml, m.json]
x-text: &text Pay.
agents:
  payer: {model: m, instructions: *text, tools: pay}
  idle: {model: theirs, instructions: "{{ params.other }} {{ tasks.other.output }}", tools: [spare, theirs]})"},
      {"/dags/lib/m.json", R"({"models": {"m": {"api": "scripted", "answers": ["x"]}}})"},
      {"/shared/tools.yaml", R"(tools:
  pay: {command: [./pay, 1.10, "{{ params.p }}", "{{ secrets.PAY }}"]}
  spare: {command: [x, "{{ secrets.SPARE }}", "{{ item }}"]})"},
  };
};

TEST_F(DagIncludes, TheStoredDagNeedsNoFile) {
  const CompiledDag compiled = compile("[lib/agents.yaml, ./lib/m.json]", kUser);
  ASSERT_EQ(problem_lines(compiled), "");
  EXPECT_EQ(compiled.includes,
            (std::vector<std::string>{"/dags/lib/agents.yaml", "/shared/tools.yaml", "/dags/lib/m.json"}));
  const auto restored = restore_dag(compiled.dag->source);
  ASSERT_TRUE(restored) << restored.error().message;
  for (const auto& dag : {compiled.dag, *restored}) {
    EXPECT_EQ(dag->tools.at("pay").folder, "/shared");
    EXPECT_EQ(template_outline(std::get<ProcessDef>(dag->tools.at("pay").target).argv),
              "./pay|1.10|<params.p>|<$PAY>|");
    EXPECT_EQ(template_outline(dag->agents.at("payer").instructions), "Pay.");
    EXPECT_EQ(dag->models.size() + dag->tools.size() + dag->agents.size(), 3U);
    EXPECT_EQ(dag->secret_names.secrets, std::vector<std::string>{"PAY"});
  }
}

TEST_F(DagIncludes, TheStoredDocumentFollowsTheirContent) {
  const std::string before = document();
  files_["/shared/tools.yaml"] += "\n# A comment.";
  EXPECT_EQ(document(), before);
  files_["/shared/tools.yaml"] += "\n  more: {shell: x}";
  EXPECT_NE(document(), before);
}

TEST_F(DagIncludes, TheDagsOwnAgentsUseThemToo) {
  const CompiledDag compiled =
      compile("lib/m.json", "agents: {own: {model: m}}\ntools: {t: {shell: x}}\ntasks: {a: {value: 1}}");
  ASSERT_EQ(problem_lines(compiled), "");
  EXPECT_TRUE(restore_dag(compiled.dag->source));
  EXPECT_EQ(compiled.dag->tools.at("t").folder, "");
}

TEST_F(DagIncludes, ProblemsNameTheirFile) {
  files_["/dags/bad.yaml"] = "tools:\n  pay: {shell: x}\n  t: {shell: x, efect: read}\n  t: 1\nparams: {}";
  EXPECT_EQ(
      problem_lines(compile("[lib/agents.yaml, bad.yaml]",
                            "tasks: {a: {agent: payer, prompt: p}, b: {agent: idel, prompt: p}}")),
      R"(dags/d.yaml:2:50: task "b": "agent" is "idel", which is not defined under "agents"; did you mean "idle"?
shared/tools.yaml:2:36: tool "pay": an item of "command" reads params.p, which is not declared under "params"
dags/bad.yaml:2:3: tool "pay" in dags/bad.yaml has the name of tool "pay" in shared/tools.yaml; rename or remove one of them
dags/bad.yaml:3:17: tool "t": "efect" is an unknown key; did you mean "effect"?
dags/bad.yaml:4:3: duplicate key "t"; remove or rename one
dags/bad.yaml:5:1: "params" is an unknown key; the keys here are models, tools, agents, budgets, include
)");
}

TEST_F(DagIncludes, AFileThatFailsIsOneProblemAndIsListed) {
  const std::initializer_list<std::pair<const char*, const char*>> cases{
      {nullptr, "dags/d.yaml:1:10: \"include\" is wrong: cannot read /dags/x.yaml"},
      {"", "dags/x.yaml:1:1: the file is empty"},
      {"tools:\n\tt: 1", "dags/x.yaml:2:1: "},
      {"[1]", "dags/x.yaml:1:1: the file must be a map"},
      {"tasks: {}", "which has tasks"},
      {"include: {a: b}", "a path or a list of paths"},
      {"include: ''", "must be a file's path"},
      {"include: d.yaml",
       "dags/x.yaml:1:10: \"include\" makes a cycle: dags/d.yaml -> dags/x.yaml -> dags/d.yaml"},
  };
  for (const auto& [content, message] : cases) {
    if (content != nullptr) files_["/dags/x.yaml"] = content;
    const CompiledDag compiled = compile("x.yaml", kUser);
    EXPECT_EQ(compiled.dag, nullptr);
    EXPECT_EQ(compiled.problems.size(), 1U) << problem_lines(compiled);
    EXPECT_TRUE(contains(problem_lines(compiled), message));
    EXPECT_EQ(compiled.includes, std::vector<std::string>{"/dags/x.yaml"});
  }
}

TEST_F(DagIncludes, AreRefusedWithoutAReader) {
  expect_dags_refused(
      {{"include: x.yaml\ntasks: {a: {value: 1}}", "1:10", "cannot be used here"},
       {"include: {/x.yaml: {digest: a, tools: []}}\ntasks: {a: {value: 1}}", "1:10", "a path"}});
}

TEST_F(DagIncludes, DepthAndCountAtTheirBoundaries) {
  for (std::size_t i = 0; i <= DagInputs::kDeepest; ++i) {
    files_[fmt::format("/dags/d{}", i)] =
        i == DagInputs::kDeepest ? "{}" : fmt::format("include: d{}", i + 1);
  }
  EXPECT_EQ(problem_lines(compile("d1")), "");
  EXPECT_TRUE(contains(problem_lines(compile("d0")), "deeper than 16"));
  std::string list = "[";
  for (std::size_t i = 0; i < DagInputs::kMostIncluded; ++i) {
    files_[fmt::format("/dags/f{}", i)] = "{}";
    list += fmt::format("f{},", i);
  }
  EXPECT_EQ(problem_lines(compile(list + "]")), "");
  EXPECT_TRUE(contains(problem_lines(compile(list + "d16]")), "past 1000 included files"));
}

TEST_F(DagIncludes, SizeLimitsCoverAllFilesTogether) {
  std::string& padded = files_["/dags/x"] = "{}";
  padded.resize(Limits::kFileBytes - std::string_view("include: x\ntasks: {a: {value: 1}}").size(), ' ');
  EXPECT_EQ(problem_lines(compile("x")), "");
  padded += ' ';
  EXPECT_TRUE(contains(problem_lines(compile("x")), "past 16 MiB"));

  std::string aliased = "x-a: [&a " + std::string(Limits::kMiB, 'x');
  for (int i = 0; i < 16; ++i) aliased += ", *a";
  files_["/dags/x"] = files_["/dags/y"] = aliased + "]";
  EXPECT_EQ(problem_lines(compile("x")), "");
  EXPECT_TRUE(contains(problem_lines(compile("[x, y]")), "the DAG with its includes holds more than 32 MiB"));
}

TEST_F(DagIncludes, AddNoNestingToTheStoredDocument) {
  const std::size_t room = Limits::kNesting - 4;
  files_["/dags/x"] = "models: {m: {api: scripted, answers: [x], settings: {a: " + std::string(room, '[') +
                      std::string(room, ']') + "}}}";
  const CompiledDag compiled = compile("x", "agents: {own: {model: m}}\ntasks: {a: {value: 1}}");
  ASSERT_EQ(problem_lines(compiled), "");
  EXPECT_TRUE(restore_dag(compiled.dag->source));
}

}  // namespace
}  // namespace perdure
