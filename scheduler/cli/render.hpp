#pragma once

// The API's replies as text for people.

#include <string>

#include "scheduler/cli/console.hpp"

namespace perdure {

std::string render_status(const Json& status, const Terminal& terminal);
std::string render_runs(const Json& runs, const Terminal& terminal);
std::string render_inbox(const Json& interrupts, const Terminal& terminal);
std::string render_journal(const Json& journal, const Terminal& terminal);
std::string render_logs(const Json& logs, const Terminal& terminal);
// `mid_line` says, before and after, whether a process's output has stopped within a line.
std::string render_log_entry(const Json& entry, const Terminal& terminal, bool& mid_line);
std::string render_cancel_dry_run(const Json& forecast, const Terminal& terminal);
std::string render_dry_run(const Json& forecast, const Terminal& terminal);

std::string render_diff(const Json& diff, const Terminal& terminal);
std::string render_forks(const Json& forks, const Terminal& terminal);
// What line_diff() returns, indented, and cut short if it is long.
std::string render_line_diff(std::string_view diff, const Terminal& terminal);
// A line for each, after the prefix.
std::string render_triggers(const JsonArray& triggers, std::string_view prefix);

// "3 success, 1 failed".
std::string render_counts(const JsonObject& counts);
// A member of the reply on one safe line: its text, its JSON, or "" for null.
std::string cell(const Json& value, std::string_view key, std::size_t bytes = 2 * Limits::kNameBytes);
// "2026-03-01 06:00:00", in UTC.
std::string time_cell(const Json& value, std::string_view key);

}  // namespace perdure
