#include <fmt/format.h>

#include "engine/base/text.hpp"
#include "engine/base/time.hpp"
#include "engine/records/interrupt.hpp"
#include "scheduler/cli/render.hpp"

namespace perdure {
namespace {

constexpr std::size_t kDetailBytes = 80;
constexpr std::size_t kArgumentBytes = 2000;

std::string time_taken(const Json& value) {
  const auto start = parse_timestamp(json_text(value, "started_at"));
  const auto end = parse_timestamp(json_text(value, "ended_at"));
  if (!start || !end) return "";
  const Duration taken = *end - *start;
  if (taken >= std::chrono::minutes(1))
    return format_duration(std::chrono::floor<std::chrono::seconds>(taken));
  return fmt::format("{:.2f}s", std::chrono::duration<double>(taken).count());
}

std::string task_detail(const Json& task) {
  if (const JsonObject* counts = field(task, "instance_counts").if_object();
      counts != nullptr && !counts->empty()) {
    return render_counts(*counts);
  }
  if (!field(task, "reason").is_null()) return cell(task, "reason");
  if (!field(task, "error").is_null()) return cell(field(task, "error"), "type");
  return cell(task, "output", kDetailBytes);
}

// Of a `for_each` task's instances, only the first few in each state.
std::vector<const Json*> tasks_worth_showing(const JsonArray& tasks) {
  constexpr std::size_t kInstancesShown = 10;
  std::vector<const Json*> shown;
  std::map<std::string_view, std::size_t> seen;
  for (const Json& task : tasks) {
    if (field(task, "parent").is_null()) seen.clear();
    if (field(task, "parent").is_null() || ++seen[json_text(task, "state")] <= kInstancesShown)
      shown.push_back(&task);
  }
  return shown;
}

std::string usage_line(std::string_view heading, const Json& usage) {
  const auto count = [&](std::string_view key) { return count_in(usage, key); };
  if (count("model_calls") + count("tool_calls") == 0) return "";
  std::string line = fmt::format("{}: {}, {}", heading, count_of(count("model_calls"), "model call"),
                                 count_of(count("tool_calls"), "tool call"));
  if (count("input_tokens") + count("output_tokens") > 0) {
    line += fmt::format(", {} tokens in{}, {} out", count("input_tokens"),
                        count("cached_tokens") > 0 ? fmt::format(" ({} cached)", count("cached_tokens")) : "",
                        count("output_tokens"));
  }
  return line + (field(usage, "cost").is_null() ? "\n" : ", cost " + cell(usage, "cost") + "\n");
}

std::string what_interrupt_asks(const Json& interrupt) {
  const std::string task = cell(interrupt, "task");
  const Json& guardrail = field(interrupt, "guardrail");
  const bool is_call = guardrail.is_null();
  const std::string label = call_label(
      is_call ? cell(interrupt, "tool") : "guardrail " + cell(guardrail, "name"), cell(interrupt, "agent"));
  if (json_text(interrupt, "kind") == "question") {
    return fmt::format("{} asks, in task {}\n  question: {}\n  schema: {}\n", label, task,
                       cell(interrupt, "question", kArgumentBytes),
                       cell(interrupt, "schema", kArgumentBytes));
  }
  const std::string subject = is_call ? "arguments" : cell(guardrail, "stage");
  return fmt::format(
      "{} {}, in task {}\n  {}: {}\n  reason: {}\n", label,
      json_text(interrupt, "kind") == "outcome_unknown" ? "may or may not have run" : "needs approval", task,
      subject, cell(is_call ? interrupt : field(interrupt, "arguments"), subject, kArgumentBytes),
      cell(interrupt, "reason", kArgumentBytes));
}

std::string how_to_answer(const Json& interrupt) {
  const std::string id = cell(interrupt, "id");
  const std::string_view kind = json_text(interrupt, "kind");
  if (kind == "outcome_unknown")
    return fmt::format("  settle it: perdure resolve {} --ran | --not-ran\n", id);
  if (kind == "question")
    return fmt::format("  answer it: perdure answer {0} --value JSON | perdure reject {0}\n", id);
  return fmt::format("  answer it: perdure approve {0}{1} | perdure reject {0}\n", id,
                     kind == "approval" ? " [--args JSON]" : "");
}

std::string approvals_so_far(const Json& interrupt) {
  if (field(interrupt, "approvals_needed").is_null()) return "";
  std::string text = fmt::format("  approvals: {} of {}", items(interrupt, "approvals").size(),
                                 cell(interrupt, "approvals_needed"));
  for (const Json& approval : items(interrupt, "approvals")) text += ", " + cell(approval, "caller");
  if (field(interrupt, "original_arguments").is_null()) return text + "\n";
  return fmt::format("{}\n  edited from: {}\n", text, cell(interrupt, "original_arguments", kArgumentBytes));
}

std::string render_interrupt(const Json& interrupt, const Terminal& terminal) {
  std::string text = fmt::format("{}  {}{}", terminal.paint("waiting", cell(interrupt, "id")),
                                 what_interrupt_asks(interrupt), approvals_so_far(interrupt));
  if (const Json& earlier = field(interrupt, "earlier_call"); !earlier.is_null()) {
    text += fmt::format(
        "  earlier call: {}step {}, {} {}\n",
        field(earlier, "run_id") == field(interrupt, "run_id") ? "" : "run " + cell(earlier, "run_id") + ", ",
        cell(earlier, "step"), cell(earlier, "tool"),
        field(earlier, "arguments").is_null() ? "(its arguments were purged)"
                                              : cell(earlier, "arguments", kArgumentBytes));
  }
  if (!field(interrupt, "server").is_null())
    text += fmt::format("  MCP server: {}\n", cell(interrupt, "server"));
  if (!field(interrupt, "item").is_null()) text += fmt::format("  item: {}\n", cell(interrupt, "item"));
  if (!field(interrupt, "approvers").is_null()) {
    text += fmt::format("  approvers: {}\n", cell(interrupt, "approvers"));
  }
  if (!field(interrupt, "expires_at").is_null()) {
    text += fmt::format("  expires: {} UTC\n", time_cell(interrupt, "expires_at"));
  }
  return text + how_to_answer(interrupt);
}

// Those that are only on their way are not worth a line.
std::string troubled_notifications(const JsonArray& notifications, const Terminal& terminal) {
  constexpr std::size_t kNotificationsShown = 10;
  std::string text;
  std::size_t troubled = 0;
  for (const Json& each : notifications) {
    const Json& error = field(each, "error");
    const Json& template_error = field(each, "template_error");
    if ((error.is_null() && template_error.is_null()) || ++troubled > kNotificationsShown) continue;
    text += fmt::format(
        "\nNotification of {}{}: {}, tries: {}{}\n", cell(each, "type"),
        field(each, "task").is_null() ? "" : " in task " + cell(each, "task"),
        terminal.paint("error", cell(each, "state")), cell(each, "tries"),
        field(each, "next_try_at").is_null() ? "" : ", next at " + time_cell(each, "next_try_at") + " UTC");
    if (!template_error.is_null()) text += indented(json_text(template_error, "message"), 2);
    if (!error.is_null()) text += indented(json_text(error, "message"), 2);
  }
  return troubled > kNotificationsShown ? text + "\n--json has more notifications.\n" : text;
}

std::string undo_lines(const Json& undo) {
  constexpr std::size_t kEffectsShown = 20;
  std::string text =
      fmt::format("Undo ({}): {}\n", cell(undo, "state"), cell(undo, "message", kArgumentBytes));
  std::size_t shown = 0;
  for (const Json& effect : items(undo, "effects")) {
    if (++shown > kEffectsShown) return text + "  --json has the others.\n";
    text += fmt::format("  {}: {} in step {} of {}\n", cell(effect, "state"), cell(effect, "tool"),
                        cell(effect, "step"), cell(effect, "task"));
  }
  return text;
}

std::string shown_output(std::string_view owner, const Json& value) {
  constexpr std::size_t kOutputBytes = 4000;
  const std::string output = json_to_text(value);
  return fmt::format("\nOutput of {}{}:\n{}", owner,
                     output.size() > kOutputBytes ? " (--json has all of it)" : "",
                     indented(abbreviate(output, kOutputBytes), 2));
}

// A table cell shows only the start of an output, and the run's last output is usually what it was for.
std::string last_output(const JsonArray& tasks) {
  if (tasks.empty() || field(tasks.back(), "output").is_null()) return "";
  const std::string output = json_to_text(field(tasks.back(), "output"));
  if (output.size() <= kDetailBytes && output.find('\n') == std::string::npos) return "";
  return shown_output(cell(tasks.back(), "id"), field(tasks.back(), "output"));
}

}  // namespace

std::string cell(const Json& value, std::string_view key, std::size_t bytes) {
  return field(value, key).is_null() ? "" : one_line(json_to_text(field(value, key)), bytes);
}

std::string time_cell(const Json& value, std::string_view key) {
  std::string time = cell(value, key).substr(0, std::string_view("2026-03-01T06:00:00").size());
  std::ranges::replace(time, 'T', ' ');
  return time;
}

std::string render_counts(const JsonObject& counts) {
  std::vector<std::string> parts;
  for (const auto& count : counts) parts.push_back(to_json(count.value()) + " " + printable(count.key()));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string render_status(const Json& status, const Terminal& terminal) {
  const JsonArray& tasks = items(status, "tasks");
  const bool is_stopped = field(status, "active") != true && field(status, "ended_at").is_null() &&
                          json_text(status, "state") != "waiting" && field(status, "held") != true &&
                          field(field(status, "concurrency"), "granted") != false;
  const std::string taken = time_taken(status);
  std::string text =
      fmt::format("Run {} of {}: {}{}\n", cell(status, "run_id"), cell(status, "dag"),
                  terminal.paint(cell(status, "state")), taken.empty() ? "" : " after " + taken);
  if (!field(status, "purged_at").is_null())
    return text + fmt::format("Its content was purged at {} UTC.\n", time_cell(status, "purged_at"));
  if (is_stopped && json_text(status, "driver") == "library") {
    text += "It goes on when its program resumes it.\n";
  } else if (is_stopped) {
    text +=
        fmt::format("It stopped before its end. `perdure resume {}` continues it.\n", cell(status, "run_id"));
  }
  if (const Json& fork = field(status, "fork"); !fork.is_null()) {
    text += fmt::format("It is a fork{}, and makes no effect.\n",
                        field(fork, "of").is_null() ? "" : " of run " + cell(fork, "of"));
  }
  if (const Json& parent = field(status, "parent"); !parent.is_null())
    text += fmt::format("Task {} of run {} started it.\n", cell(parent, "task"), cell(parent, "run_id"));
  for (const std::string& note :
       {cell(status, "reason", kArgumentBytes), cell(field(status, "failure"), "message", kArgumentBytes)}) {
    if (!note.empty()) text += fmt::format("({})\n", note);
  }
  if (const Json& undo = field(status, "undo"); !undo.is_null()) text += undo_lines(undo);
  std::vector<std::vector<std::string>> rows{{"TASK", "STATE", "ATTEMPTS", "TIME", "DETAIL"}};
  const std::vector<const Json*> shown = tasks_worth_showing(tasks);
  for (const Json* each : shown) {
    const Json& task = *each;
    rows.push_back(
        {cell(task, "id"), cell(task, "state"), cell(task, "attempts"), time_taken(task), task_detail(task)});
  }
  text += usage_line("Used", field(status, "usage")) + usage_line("Replay saved", field(status, "saved")) +
          "\n" + terminal.table(rows);
  if (shown.size() < tasks.size())
    text += fmt::format("--json also has {}.\n", count_of(tasks.size() - shown.size(), "more instance"));
  text += json_member(status, "output") != nullptr ? shown_output("the run", field(status, "output"))
                                                   : last_output(tasks);
  for (const Json* each : shown) {
    const Json& task = *each;
    const Json& error = field(task, "error");
    if (error.is_null()) continue;
    text += fmt::format("\n{}: {}\n{}", cell(task, "id"), terminal.paint("error", cell(error, "type")),
                        indented(json_text(error, "message"), 2));
  }
  for (const Json& interrupt : items(status, "interrupts"))
    text += "\n" + render_interrupt(interrupt, terminal);
  return text + troubled_notifications(items(status, "notifications"), terminal);
}

std::string render_runs(const Json& runs, const Terminal& terminal) {
  if (runs.get_array().empty()) return "No runs.\n";
  std::vector<std::vector<std::string>> rows{{"RUN", "DAG", "STATE", "CREATED (UTC)", "TIME", "INBOX"}};
  for (const Json& run : runs.get_array()) {
    const char* unless_held = field(run, "purged_at").is_null() ? "" : " (purged)";
    rows.push_back({cell(run, "run_id"), cell(run, "dag") + (field(run, "fork").is_null() ? "" : " (fork)"),
                    cell(run, "state") + (field(run, "held") == true ? " (held)" : unless_held),
                    time_cell(run, "created_at"), time_taken(run),
                    field(run, "open_interrupts") == 0 ? "" : cell(run, "open_interrupts")});
  }
  return terminal.table(rows);
}

std::string render_inbox(const Json& interrupts, const Terminal& terminal) {
  std::string text;
  for (const Json& interrupt : interrupts.get_array()) {
    text += (text.empty() ? "" : "\n") + render_interrupt(interrupt, terminal);
  }
  return text.empty() ? "The inbox is empty.\n" : text;
}

}  // namespace perdure
