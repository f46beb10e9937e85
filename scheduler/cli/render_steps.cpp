#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "engine/base/text.hpp"
#include "scheduler/cli/render.hpp"
#include "scheduler/views/journal.hpp"

namespace perdure {
namespace {

constexpr std::size_t kStepDetailBytes = 70;

std::string attachment_detail(const Json& step) {
  if (json_text(step, "outcome") == "open") return "not read yet";
  const JsonArray& files = items(step, "files");
  if (files.empty()) return fmt::format("text, {}", count_of(json_text(step, "result").size(), "byte"));
  return fmt::format("{}, {}, {}", cell(files.front(), "type"),
                     count_of(count_in(files.front(), "size"), "byte"), cell(files.front(), "sha256"));
}

std::string step_detail(const Json& step) {
  if (const Json& error = field(step, "error"); !error.is_null()) {
    return fmt::format("{}: {}", cell(step, "outcome"), cell(error, "message", 2 * kStepDetailBytes));
  }
  const std::string_view outcome = json_text(step, "outcome");
  if (json_text(step, "kind") == "model") {
    std::vector<std::string> tools;
    for (const Json& call : items(step, "calls")) tools.push_back(cell(call, "tool"));
    if (!tools.empty())
      return one_line(fmt::format("asks for {}", fmt::join(tools, ", ")), 2 * kStepDetailBytes);
    if (outcome == "open") return "no answer yet";
    return (field(step, "summarizes") == true ? "summarizes: " : "says: ") +
           cell(step, "text", 2 * kStepDetailBytes);
  }
  if (json_text(step, "kind") == "compaction") return cell(step, "result", 3 * kStepDetailBytes);
  if (json_text(step, "kind") == "attachment") return attachment_detail(step);
  if (json_text(step, "kind") == "discovery") {
    const auto tools = parse_json(json_text(step, "result"), Limits::kValueNesting);
    return tools && tools->is_array() ? "offers " + count_of(tools->get_array().size(), "tool")
                                      : "no list yet";
  }
  if (json_text(step, "kind") == "guardrail") {
    const bool passed = outcome == "succeeded" && field(step, "result").is_null();
    return fmt::format("{}: {}", cell(step, "stage"),
                       passed ? "passed" : cell(step, "result", 2 * kStepDetailBytes));
  }
  if (const Json& check = field(step, "check"); !check.is_null()) {
    if (field(check, "verdict").is_null()) return "no reply yet";
    return fmt::format("step {}: {} ({})", cell(check, "step"), cell(check, "verdict"),
                       cell(check, "evidence", 2 * kStepDetailBytes));
  }
  std::string detail = cell(step, "arguments", kStepDetailBytes);
  if (!field(step, "result").is_null()) detail += " -> " + cell(step, "result", kStepDetailBytes);
  if (!field(step, "reuses").is_null()) detail += fmt::format(" (from step {})", cell(step, "reuses"));
  if (const Json& origin = field(step, "reused_from"); !origin.is_null())
    detail += fmt::format(" (from run {}, task {}, step {})", cell(origin, "run_id"), cell(origin, "task"),
                          cell(origin, "step"));
  const bool is_plain = outcome == "succeeded" || json_text(step, "status") == "superseded";
  return is_plain ? detail : fmt::format("{} ({})", detail, printable(outcome));
}

std::string step_name(const Json& step) {
  if (json_text(step, "kind") == "discovery" || json_text(step, "kind") == "attachment")
    return cell(step, "name");
  const std::string_view path = json_text(step, "path");
  // A compaction and its summary belong to the conversation whose turn comes before the 0.
  const bool is_between_turns = json_text(step, "kind") == "compaction" || field(step, "summarizes") == true;
  const std::string_view turn = is_between_turns ? path.substr(0, path.find(".0.")) : path;
  const std::size_t depth = static_cast<std::size_t>(std::ranges::count(turn, '.')) / 2;
  return std::string(2 * depth, ' ') + call_label(cell(step, "name"), cell(step, "agent"));
}

std::string message_notes(const Json& journal) {
  std::map<std::uint64_t, std::string> heard_in;
  for (const Json& step : items(journal, "steps")) {
    for (const Json& message : items(step, "messages"))
      heard_in[count_in(message, "number")] = cell(step, "step");
  }
  std::string notes;
  for (const Json& message : items(journal, "messages")) {
    const auto step = heard_in.find(count_in(message, "number"));
    notes += fmt::format("Message from {}, {}: {}\n", cell(message, "sender"),
                         step != heard_in.end() ? "given in step " + step->second : "not given yet",
                         cell(message, "text"));
  }
  return notes;
}

std::string step_numbers(const Json& forecast, std::string_view key) {
  std::vector<StepNumber> numbers;
  boost::json::error_code ignored;
  for (const Json& number : items(forecast, key)) numbers.push_back(number.to_number<StepNumber>(ignored));
  return format_ranges(numbers);
}

std::string list_line(std::string_view heading, const JsonArray& names) {
  std::vector<std::string> texts;
  for (const Json& name : names) texts.push_back(printable(json_to_text(name)));
  return texts.empty() ? "" : fmt::format("{}{}\n", heading, fmt::join(texts, "; "));
}

std::string render_task_forecast(const Json& task, const Terminal& terminal) {
  static const std::map<std::string_view, std::string_view> kFates{
      {"replays", "its result replays, and it does not run again"},
      {"left_over", "reused if asked for with equal arguments; other arguments need approval"},
      {"undone", "was undone, so it RUNS AGAIN if it is asked for, as a new call"},
      {"may_repeat", "RUNS AGAIN if it is asked for"},
      {"runs_again", "sent again when the task goes on, with the same idempotency key"},
      {"in_flight", "under way; if it outlasts the grace period, its outcome is unknown"},
      {"held", "its outcome is unknown, and holds the task until it is resolved"}};
  std::string text = fmt::format("{} (now {})\n", cell(task, "id"), terminal.paint(cell(task, "state")));
  if (!items(task, "replayed").empty()) {
    text += fmt::format("  replays: {}{}\n", step_numbers(task, "replayed"),
                        field(task, "certain") == true ? "" : ", as far as its inputs stay the same");
  }
  for (const Json& reason : items(task, "reasons")) text += indented(json_to_text(reason), 2);
  text += list_line("  goes on with: ", items(task, "next"));
  if (field(task, "runs_anew") == true) text += "  declares no `effect`, so whatever it does is done again\n";
  for (const Json& effect : items(task, "effects")) {
    const auto fate = kFates.find(json_text(effect, "fate"));
    text +=
        fmt::format("  effect of step {}, {} {}: {}\n", cell(effect, "step"), cell(effect, "tool"),
                    cell(effect, "arguments", kStepDetailBytes), fate == kFates.end() ? "" : fate->second);
  }
  if (!field(task, "error").is_null())
    text += fmt::format("  fails with {}\n", cell(field(task, "error"), "type"));
  return text;
}

}  // namespace

std::string render_journal(const Json& journal, const Terminal& terminal) {
  std::string text = fmt::format("Task {} of run {}: {}\n\n", cell(journal, "task"), cell(journal, "run_id"),
                                 terminal.paint(cell(journal, "state")));
  if (items(journal, "steps").empty()) return text + "It has no steps.\n" + message_notes(journal);
  std::vector<std::vector<std::string>> rows{{"STEP", "ATTEMPT", "KIND", "NAME", "STATUS", "DETAIL"}};
  for (const Json& step : items(journal, "steps")) {
    rows.push_back({cell(step, "step"), cell(step, "attempt"), cell(step, "kind"), step_name(step),
                    cell(step, "status"), step_detail(step)});
  }
  std::string notes = message_notes(journal);
  for (const Json& supersession : items(journal, "supersessions")) {
    const std::string_view cause = json_text(supersession, "cause");
    notes += fmt::format("{} attempt {}, {}.\n",
                         cause == "withdrawn" || cause == "cleared" || cause == "undone" ? "After" : "In",
                         cell(supersession, "attempt"), cell(supersession, "message"));
  }
  for (const Json& effect : items(journal, "effects")) {
    if (field(effect, "left_over") != true) continue;
    notes += fmt::format("Left over: step {}, {} {}.\n", cell(effect, "step"), cell(effect, "tool"),
                         cell(effect, "arguments", kStepDetailBytes));
  }
  for (const Json& interrupt : items(journal, "interrupts")) {
    const Json& answer = field(interrupt, "answer");
    if (answer.is_null() || json_text(answer, "resolution") == "withdrawn") continue;
    const std::string caller = json_text(answer, "caller").empty() ? "the engine" : cell(answer, "caller");
    notes += fmt::format("Step {} was settled as {} by {} at {}. {}\n", cell(interrupt, "step"),
                         cell(answer, "resolution"), call_label(caller, cell(answer, "by")),
                         time_cell(answer, "at"), cell(answer, "note"));
  }
  return text + terminal.table(rows) + (notes.empty() ? "" : "\n" + notes);
}

std::string render_logs(const Json& logs, const Terminal& terminal) {
  std::string text;
  bool mid_line = false;
  for (const Json& entry : items(logs, "entries")) text += render_log_entry(entry, terminal, mid_line);
  return text;
}

std::string render_log_entry(const Json& entry, const Terminal& terminal, bool& mid_line) {
  std::string message(json_text(entry, "message"));
  if (json_text(entry, "type") == "output") {
    std::erase(message, '\r');
    mid_line = !message.ends_with('\n');
    return printable(message);
  }
  const std::string line =
      fmt::format("[{}] {}", time_cell(entry, "time"), one_line(message, message.size()));
  return fmt::format("{}{}\n", std::exchange(mid_line, false) ? "\n" : "", terminal.paint("skipped", line));
}

std::string render_cancel_dry_run(const Json& forecast, const Terminal& terminal) {
  std::string text =
      fmt::format("Cancelling run {} would stop {}. A later retry replays what is recorded.\n\n",
                  cell(forecast, "run_id"), count_of(items(forecast, "tasks").size(), "task"));
  for (const Json& task : items(forecast, "tasks")) text += render_task_forecast(task, terminal);
  return text;
}

std::string render_dry_run(const Json& forecast, const Terminal& terminal) {
  std::string text = fmt::format("Run {} would go on like this:\n\n", cell(forecast, "run_id"));
  for (const Json& task : items(forecast, "tasks")) text += render_task_forecast(task, terminal);
  return text + list_line("Decided anew: ", items(forecast, "recomputed")) +
         list_line("New in the file: ", items(forecast, "added")) +
         list_line("No longer in the file, so skipped: ", items(forecast, "removed"));
}

}  // namespace perdure
