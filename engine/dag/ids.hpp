#pragma once

// The shapes of names. check_id(), for DAGs and runs, is declared in params.hpp.

#include <string>
#include <string_view>

namespace perdure {

// Each says why the text cannot be such a name, or returns "" if it can.
std::string check_task_id(std::string_view id);      // Also for params and models.
std::string check_tool_name(std::string_view name);  // Also for agents, which models see as tools.
// The nearest name that check_tool_name() and every provider take.
std::string acceptable_tool_name(std::string_view name);

bool is_variable_name(std::string_view name);
bool is_header_name(std::string_view name);

}  // namespace perdure
