#pragma once

// The name under which a task, a tool or an MCP server is recorded when it calls without a token. No token
// and no user has a space in its name.

#include <string>
#include <string_view>

namespace perdure {

inline constexpr std::string_view kTaskActorPrefix = "a task of ";

inline std::string task_actor(std::string_view user) { return std::string(kTaskActorPrefix).append(user); }
inline bool is_task_actor(std::string_view actor) { return actor.starts_with(kTaskActorPrefix); }

}  // namespace perdure
