#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <string>
#include <string_view>

#include "engine/dag/compile.hpp"
#include "tests/support/values.hpp"

namespace perdure {

inline CompiledDag compile_dag_text(std::string_view text, const std::string& file = "d.yaml") {
  return compile_dag(text, "/dags/" + file, file);
}

// One problem a line.
inline std::string problem_lines(const CompiledDag& compiled) {
  std::string lines;
  for (const Problem& problem : compiled.problems) lines += describe(problem) + "\n";
  return lines;
}

// An empty DAG, and a failed test, if the text has an error.
inline Dag valid_dag(std::string_view text, const std::string& file = "d.yaml") {
  const CompiledDag compiled = compile_dag_text(text, file);
  EXPECT_NE(compiled.dag, nullptr) << problem_lines(compiled);
  return compiled.dag ? *compiled.dag : Dag();
}

struct RefusedDagText {
  std::string text;
  std::string_view position;  // LINE:COLUMN
  std::string_view message;   // A part of it.
};

// Each text, with the suffix after it, must have exactly one problem.
inline void expect_dags_refused(std::initializer_list<RefusedDagText> cases, std::string_view suffix = "",
                                const std::string& file = "d.yaml") {
  for (const RefusedDagText& refused : cases) {
    SCOPED_TRACE(refused.text.substr(0, 200));
    const CompiledDag compiled = compile_dag_text(refused.text + std::string(suffix), file);
    const std::string lines = problem_lines(compiled);
    EXPECT_EQ(compiled.dag, nullptr);
    EXPECT_EQ(compiled.problems.size(), 1U) << lines;
    EXPECT_TRUE(contains(lines, file + ":" + std::string(refused.position) + ": "));
    EXPECT_TRUE(contains(lines, refused.message));
  }
}

// The template's text, with each expression as <SOURCE> and each secret as <$NAME>.
inline std::string template_outline(const Template& text) {
  std::string outline;
  for (const Template::Part& part : text.parts) {
    if (const auto* literal = std::get_if<std::string>(&part)) outline += *literal;
    if (const auto* expression = std::get_if<Expression>(&part)) outline += "<" + expression->source() + ">";
    if (const auto* secret = std::get_if<SecretName>(&part)) outline += "<$" + secret->name + ">";
  }
  return outline;
}

inline std::string template_outline(const NamedTemplates& templates) {
  std::string outline;
  for (const auto& [name, text] : templates) outline += name + "=" + template_outline(text) + ";";
  return outline;
}

inline std::string template_outline(const std::vector<Template>& argv) {
  std::string outline;
  for (const Template& word : argv) outline += template_outline(word) + "|";
  return outline;
}

inline const ProcessDef& process_of_task(const Dag& dag, std::size_t task) {
  return std::get<ProcessDef>(std::get<CallWork>(dag.tasks.at(task).work).target);
}

}  // namespace perdure
