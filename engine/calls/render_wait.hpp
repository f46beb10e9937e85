#pragma once

#include "engine/calls/wait_target.hpp"
#include "engine/dag/definition.hpp"

namespace perdure {

// `arguments` are a tool call's, or null for a task. Errors name the key of the file that they come from.
Result<WaitTarget> render_wait(const WaitDef& definition, const Scope& scope, const Json* arguments);

// These two also serve for what a task's own process asks.
Result<SleepWait> parse_sleep(std::string_view length_or_time);
Result<void> check_wait(const WaitTarget& wait);
Result<void> check_signal(const SignalWait& signal);

// A tool's, a signal's or a run's key. Each of its values must be there, or different things would share one.
Result<std::string> render_key(const Template& key, const Scope& scope);

// For people and for comparison. It leaves the timeout out, which may change while the wait stays the same.
Json show(const WaitTarget& wait);
// `signal payment for the key "A-17"`.
std::string describe(const SignalWait& signal);

}  // namespace perdure
