#include "engine/calls/tool_choice.hpp"

#include <gtest/gtest.h>

#include "tests/support/values.hpp"

namespace perdure {
namespace {

TEST(ToolChoices, OnlyWhatForcesACallIsLifted) {
  for (const auto& [first, later] : std::vector<std::pair<std::string, std::string>>{
           {R"("required")", R"("auto")"},
           {R"("any")", R"("auto")"},
           {R"({"type":"function","function":{"name":"f"}})", R"("auto")"},
           {R"({"type":"web_search"})", R"("auto")"},
           {R"({"type":"any"})", R"({"type":"auto"})"},
           {R"({"type":"tool","disable_parallel_tool_use":true,"name":"f"})",
            R"({"type":"auto","disable_parallel_tool_use":true})"},
           {R"({"type":"allowed_tools","mode":"required","tools":[]})",
            R"({"type":"allowed_tools","mode":"auto","tools":[]})"},
           {R"({"type":"allowed_tools","allowed_tools":{"mode":"required"}})",
            R"({"type":"allowed_tools","allowed_tools":{"mode":"auto"}})"},
           {R"("none")", R"("none")"},
           {R"({"type":"none"})", R"({"type":"none"})"},
           {"null", "null"}}) {
    EXPECT_EQ(to_json(unforced_tool_choice(json_of(first))), later);
  }
}

}  // namespace
}  // namespace perdure
