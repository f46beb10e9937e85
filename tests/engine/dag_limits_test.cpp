#include <fmt/core.h>

#include <random>

#include "engine/dag/document.hpp"
#include "engine/dag/graph.hpp"
#include "tests/engine/dag_files.hpp"

namespace perdure {
namespace {

// The pattern once for each number from `first` up to `end`. In it, {0} is the number and {1} the one before.
std::string numbered_lines(std::string_view pattern, std::size_t first, std::size_t end) {
  std::string text;
  for (std::size_t i = first; i < end; ++i) text += fmt::format(fmt::runtime(pattern), i, i - 1);
  return text;
}

std::string nested_lists(std::size_t levels, std::string_view inside = "") {
  return std::string(levels, '[') + std::string(inside) + std::string(levels, ']');
}

TEST(DagLimits, FileSize) {
  std::string text = "tasks: {a: {value: 1}}\n#";
  text.resize(Limits::kFileBytes, 'x');
  EXPECT_EQ(valid_dag(text).tasks.size(), 1U);
  expect_dags_refused({{text + "x", "1:1", "larger than 16 MiB"}});
}

TEST(DagLimits, Nesting) {
  const std::string start = "tasks:\n  a:\n    value: ";
  const std::size_t room = Limits::kNesting - 3;
  EXPECT_TRUE(restore_dag(valid_dag(start + nested_lists(room)).source));
  const std::string anchor = "x-a: &a " + nested_lists(room - 1) + "\n";
  EXPECT_TRUE(restore_dag(valid_dag(anchor + start + "[*a]").source));
  expect_dags_refused({
      {start + nested_lists(room + 1), "3:73", "deeper than 64"},
      {anchor + start + "[[*a]]", "1:1", "deeper than 64"},
      {std::string(Limits::kFileBytes, '['), "1:65", "deeper than 64"},
  });
  expect_dags_refused({{std::string(Limits::kFileBytes, '['), "1:65", "deeper than 64"}}, "", "d.json");
}

TEST(DagLimits, AliasBombs) {
  expect_dags_refused({
      {"x-0: &a0 [1]\n" + numbered_lines("x-{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}]\n", 1, 50), "12:13",
       "more than 4000000 keys and values once its aliases are expanded"},
      {"x-0: &a0 " + std::string(Limits::kMiB, 'x') + "\n" + numbered_lines("x-{0}: *a0\n", 1, 50), "32:7",
       "more than 32 MiB"},
  });
}

TEST(DagLimits, ValuesAtTheirBoundary) {
  // The root, two keys and their two lists, and 3,999 times a list of 999: five more than 3,999,000.
  const auto reads_with = [](std::size_t more) {
    ProblemList problems;
    const std::string text = "a: [&a [" + numbered_lines("1,", 0, 999) + "]," +
                             numbered_lines("*a,", 1, 3999) + "]\nb: [" + numbered_lines("1,", 0, more) + "]";
    return read_document(text, "d.yaml", problems).root != nullptr;
  };
  EXPECT_TRUE(reads_with(Limits::kDocumentValues - 3'999'005));
  EXPECT_FALSE(reads_with(Limits::kDocumentValues - 3'999'005 + 1));
}

TEST(DagLimits, TheLongestChainOfTasks) {
  const std::string text =
      "tasks:\n  t0: {value: 1}\n" +
      numbered_lines("  t{0}: {{depends_on: t{1}, value: '{{{{ tasks.t0.output }}}}'}}\n", 1, Limits::kTasks);
  const CompiledDag compiled = compile_dag_text(text);
  ASSERT_NE(compiled.dag, nullptr);
  EXPECT_EQ(compiled.dag->tasks.size(), Limits::kTasks);
  EXPECT_EQ(compiled.dag->tasks.back().reads, std::vector<std::string>{"t0"});
  expect_dags_refused({{"tasks:\n" + numbered_lines("  t{0}:\n", 0, Limits::kTasks + 1), "1:1",
                        "has 100001 tasks; the most is 100000"}});
}

TEST(DagLimits, ProblemsAreCappedAndCounted) {
  const CompiledDag compiled =
      compile_dag_text("tasks:\n" + numbered_lines("  t{0}: {{value: 1, depends_on: u{0}}}\n", 0, 250));
  ASSERT_EQ(compiled.problems.size(), ProblemList::kShown + 1);
  EXPECT_EQ(compiled.problems.back().message, "and 150 more errors");
}

TEST(DagLimits, WhatTasksInheritIsBounded) {
  const CompiledDag compiled =
      compile_dag_text("defaults:\n  env:\n    A: " + std::string(Limits::kMiB, 'x') + "\ntasks:\n" +
                       numbered_lines("  t{0}: {{shell: x}}\n", 0, 300));
  ASSERT_EQ(compiled.problems.size(), 1U);
  EXPECT_TRUE(contains(problem_lines(compiled), "values that tasks inherit"));
}

TEST(DagLimits, AgentNesting) {
  const auto chain = [](std::size_t agents) {
    return "tasks: {t: {value: 1}}\nmodels: {m: {api: scripted, answers: [x]}}\nagents:\n  a0: {model: m}\n" +
           numbered_lines("  a{0}: {{model: m, tools: [a{1}]}}\n", 1, agents);
  };
  EXPECT_EQ(valid_dag(chain(Limits::kAgentNesting)).agents.size(), Limits::kAgentNesting);
  expect_dags_refused({{chain(Limits::kAgentNesting + 1), "20:3", "more than 16 agents"}});
}

TEST(DagLimits, NameLengths) {
  const auto named = [](std::size_t task, std::size_t tool) {
    return fmt::format("tasks:\n  {}: {{value: 1}}\ntools:\n  {}: {{shell: x}}", std::string(task, 'a'),
                       std::string(tool, 'a'));
  };
  EXPECT_EQ(valid_dag(named(Limits::kNameBytes, 64)).tools.size(), 1U);
  expect_dags_refused({{named(Limits::kNameBytes + 1, 64), "2:3", "longer than 200 bytes"},
                       {named(1, 65), "4:3", "longer than 64 bytes"}});
}

TEST(DagGraph, UpstreamAgreesWithTheTransitiveClosure) {
  constexpr std::size_t kNodes = 300;  // Several passes of 64.
  std::mt19937 random(1);
  DependencyGraph graph(kNodes);
  std::vector<std::vector<bool>> closure(kNodes, std::vector<bool>(kNodes));
  for (std::size_t node = kNodes - 1; node-- > 0;) {
    for (std::size_t edges = random() % 4; edges > 0; --edges) {
      const std::size_t above = node + 1 + random() % std::min<std::size_t>(kNodes - node - 1, 40);
      graph[node].push_back(above);
      for (std::size_t i = 0; i < kNodes; ++i) {
        if (i == above || closure[above][i]) closure[node][i] = true;
      }
    }
  }
  std::vector<UpstreamQuestion> questions;
  std::vector<bool> expected;
  for (std::size_t pair = 0; pair < kNodes * kNodes; ++pair) {
    questions.push_back({pair / kNodes, pair % kNodes});
    expected.push_back(closure[pair / kNodes][pair % kNodes]);
  }
  const GraphOrder sorted = order_graph(graph);
  ASSERT_TRUE(sorted.cycles.empty());
  EXPECT_TRUE(answer_upstream(graph, sorted.order, questions) == expected);
}

}  // namespace
}  // namespace perdure
