#pragma once

// The name under which a trigger is recorded: "trigger NAME", or "trigger NAME after RUN" if the ending of
// that run fired it. No token and no user has a space in its name.

#include <string>
#include <string_view>

namespace perdure {

inline constexpr std::string_view kTriggerActorPrefix = "trigger ";

inline std::string trigger_actor(std::string_view name, std::string_view ended_run) {
  return std::string(kTriggerActorPrefix)
      .append(name)
      .append(ended_run.empty() ? "" : " after ")
      .append(ended_run);
}
inline bool is_trigger_actor(std::string_view actor) { return actor.starts_with(kTriggerActorPrefix); }

}  // namespace perdure
