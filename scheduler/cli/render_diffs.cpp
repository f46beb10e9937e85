#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/base/line_diff.hpp"
#include "engine/base/text.hpp"
#include "scheduler/cli/console.hpp"
#include "scheduler/cli/render.hpp"

namespace perdure {
namespace {

std::string tokens_cell(const Json& usage) {
  return std::to_string(count_in(usage, "input_tokens") + count_in(usage, "output_tokens"));
}

std::string cost_cell(const Json& usage) {
  return field(usage, "cost").is_null() ? "-" : cell(usage, "cost");
}

// One value if both sides have it, and otherwise "BEFORE -> AFTER".
template <class Cell>
std::string compared_cell(const Json& first, const Json& second, const Cell& cell_of) {
  const std::string before = first.is_null() ? "-" : cell_of(first);
  const std::string after = second.is_null() ? "-" : cell_of(second);
  return before == after ? before : before + " -> " + after;
}

std::string changes_cell(const Json& compared) {
  std::vector<std::string> changes;
  for (const Json& change : items(compared, "changed")) changes.push_back(printable(json_to_text(change)));
  return fmt::format("{}", fmt::join(changes, ", "));
}

std::vector<std::string> compared_row(std::string name, const Json& compared) {
  const Json& first = field(compared, "first");
  const Json& second = field(compared, "second");
  const auto calls = [](const Json& side) {
    return json_member(side, "calls") != nullptr ? std::to_string(items(side, "calls").size()) : "";
  };
  return {std::move(name),
          compared_cell(first, second, [](const Json& side) { return cell(side, "state"); }),
          compared_cell(first, second, calls),
          compared_cell(field(first, "usage"), field(second, "usage"), tokens_cell),
          compared_cell(field(first, "usage"), field(second, "usage"), cost_cell),
          changes_cell(compared)};
}

std::string calls_as_lines(const Json& side) {
  std::vector<std::string> lines;
  for (const Json& call : items(side, "calls"))
    lines.push_back(cell(call, "tool") + " " + canonical_json(field(call, "arguments")));
  return fmt::format("{}", fmt::join(lines, "\n"));
}

std::string output_as_lines(const Json& side) {
  const Json& output = field(side, "output");
  if (output.is_null()) return "";
  return output.is_string() ? json_to_text(output) : std::string(trim(to_pretty_json(output)));
}

std::string render_changes(std::string_view owner, const Json& compared, const Terminal& terminal) {
  const Json& first = field(compared, "first");
  const Json& second = field(compared, "second");
  std::string text;
  const auto add = [&](std::string_view what, const std::string& diff) {
    if (!diff.empty()) text += fmt::format("\n{} of {}:\n{}", what, owner, render_line_diff(diff, terminal));
  };
  const auto error = [](const Json& side) { return std::string(json_text(field(side, "error"), "message")); };
  add("Calls", line_diff(calls_as_lines(first), calls_as_lines(second)));
  add("Output", line_diff(output_as_lines(first), output_as_lines(second)));
  add("Error", line_diff(error(first), error(second)));
  return text;
}

}  // namespace

std::string render_line_diff(std::string_view diff, const Terminal& terminal) {
  constexpr std::size_t kLinesShown = 200;
  constexpr std::size_t kLineBytes = 2000;
  std::string text;
  for (std::size_t lines = 0; !diff.empty(); ++lines) {
    if (lines == kLinesShown) return text + "  (--json has all of it)\n";
    const std::string_view line = diff.substr(0, diff.find('\n'));
    diff.remove_prefix(std::min(diff.size(), line.size() + 1));
    const std::string shown = printable(abbreviate(line, kLineBytes));
    const bool is_change = line.starts_with('-') || line.starts_with('+');
    text += fmt::format("  {}\n",
                        is_change ? terminal.paint(line[0] == '-' ? "failed" : "success", shown) : shown);
  }
  return text;
}

std::string render_diff(const Json& diff, const Terminal& terminal) {
  constexpr std::size_t kUnchangedShown = 50;
  const JsonArray& tasks = items(diff, "tasks");
  std::vector<std::vector<std::string>> rows{{"TASK", "STATE", "CALLS", "TOKENS", "COST", "CHANGED"}};
  std::string details;
  std::size_t unchanged = 0;
  for (const Json& task : tasks) {
    const bool has_changed = !items(task, "changed").empty();
    if (has_changed || ++unchanged <= kUnchangedShown) rows.push_back(compared_row(cell(task, "id"), task));
    if (has_changed) details += render_changes(cell(task, "id"), task, terminal);
  }
  rows.push_back(compared_row("(the run)", diff));
  return fmt::format("Run {} -> run {}: {} of {} changed\n\n{}{}{}{}", cell(field(diff, "first"), "run_id"),
                     cell(field(diff, "second"), "run_id"), tasks.size() - unchanged,
                     count_of(tasks.size(), "task"), terminal.table(rows),
                     unchanged > kUnchangedShown ? "--json has all the tasks that did not change.\n" : "",
                     details, render_changes("the run", diff, terminal));
}

std::string render_forks(const Json& forks, const Terminal& terminal) {
  std::vector<std::vector<std::string>> rows{{"RUN", "FORK", "STATE", "TOKENS", "COST", "CHANGED"}};
  std::string refusals;
  std::size_t stopped = 0;
  for (const Json& fork : items(forks, "forks")) {
    if (const Json& error = field(fork, "error"); !error.is_null()) {
      refusals += fmt::format("{}: {}\n{}", cell(fork, "source"), terminal.paint("error", "refused"),
                              indented(json_text(error, "message"), 2));
      continue;
    }
    const bool has_stopped = field(fork, "stopped") == true;
    if (has_stopped) ++stopped;
    rows.push_back({cell(fork, "source"), cell(fork, "run_id"), has_stopped ? "stopped" : cell(fork, "state"),
                    compared_cell(field(fork, "source_usage"), field(fork, "usage"), tokens_cell),
                    compared_cell(field(fork, "source_usage"), field(fork, "usage"), cost_cell),
                    changes_cell(fork)});
  }
  if (rows.size() == 1) return refusals;
  return fmt::format(
      "{}{}\n{} of {} changed{}. `perdure diff RUN FORK` shows how.\n", refusals, terminal.table(rows),
      count_in(forks, "changed"), count_of(rows.size() - 1, "run"),
      stopped == 0 ? "" : fmt::format(", and {} stopped for want of a result", count_of(stopped, "fork")));
}

}  // namespace perdure
