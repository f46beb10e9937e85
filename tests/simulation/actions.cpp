#include "tests/simulation/actions.hpp"

#include <algorithm>
#include <array>

namespace perdure {
namespace {

std::string run_in(const Json& status) { return std::string(json_text(status, "run_id")); }

const Json* draw_interrupt(Desk& desk, const Json& status, std::initializer_list<std::string_view> kinds) {
  std::vector<const Json*> open;
  for (const Json& interrupt : status.at("interrupts").as_array()) {
    if (std::ranges::count(kinds, json_text(interrupt, "kind")) > 0) open.push_back(&interrupt);
  }
  return open.empty() ? nullptr : desk.dice.among(open);
}

std::string draw_task_id(Desk& desk, const Json& status) {
  return std::string(json_text(desk.dice.among(status.at("tasks").as_array()), "id"));
}

Instruction answer_to(const Json& interrupt, Verb verb) {
  return {.verb = verb,
          .run = run_in(interrupt),
          .task = std::string(json_text(interrupt, "task")),
          .interrupt = interrupt};
}

std::string route_to(const Json& interrupt, std::string_view answer) {
  return fmt::format("interrupts/{}/{}", json_text(interrupt, "id"), answer);
}

void resolve_truthfully(Desk& desk, const Json& interrupt) {
  Instruction resolve = answer_to(interrupt, Verb::kResolve);
  resolve.idempotency_key = desk.stage.onlooker.idempotency_key_of(interrupt);
  JsonObject body;
  const bool knows_output = desk.dice.percent(70);
  for (const Sending& call : desk.stage.evidence.sendings) {
    if (call.idempotency_key != resolve.idempotency_key || !call.acted) continue;
    resolve.ran = true;
    if (knows_output) body["output"] = call.result;
  }
  body["outcome"] = resolve.ran ? "ran" : "not_ran";
  desk.post("resolve", std::move(resolve), route_to(interrupt, "resolve"), body);
}

bool do_resolve(Desk& desk, const Json& status) {
  const Json* interrupt = draw_interrupt(desk, status, {"outcome_unknown"});
  if (interrupt != nullptr) let_go_on(desk, *interrupt);
  return interrupt != nullptr;
}

bool do_approve(Desk& desk, const Json& status) {
  const Json* interrupt = draw_interrupt(desk, status, {"approval", "guardrail"});
  if (interrupt != nullptr) let_go_on(desk, *interrupt);
  return interrupt != nullptr;
}

bool do_approve_with_edits(Desk& desk, const Json& status) {
  const Json* interrupt = draw_interrupt(desk, status, {"approval"});
  if (interrupt == nullptr) return false;
  JsonObject arguments = interrupt->at("arguments").as_object();
  if (desk.dice.percent(70)) {
    arguments["amount"] = desk.dice.one_of({kLargeAmount / 2, kLargeAmount - 1, kLargeAmount * 2});
  } else {
    arguments["order"] = desk.dice.between(1, 3);
  }
  Instruction approval = answer_to(*interrupt, Verb::kApprove);
  approval.edited = canonical_json(arguments);
  if (approval.edited == canonical_json(interrupt->at("arguments"))) return false;
  JsonObject body;
  body["arguments"] = std::move(arguments);
  desk.post("approve with edits", std::move(approval), route_to(*interrupt, "approve"), body);
  return true;
}

bool do_reject(Desk& desk, const Json& status) {
  const Json* interrupt = draw_interrupt(desk, status, {"approval", "guardrail"});
  if (interrupt != nullptr)
    desk.post("reject", answer_to(*interrupt, Verb::kReject), route_to(*interrupt, "reject"), {});
  return interrupt != nullptr;
}

// Draws the flags that retry and clear share, and sends it.
void post_reopening(Desk& desk, std::string_view action, Instruction reopening, JsonObject body) {
  Dice& dice = desk.dice;
  if (!reopening.task.empty()) body["task"] = reopening.task;
  reopening.downstream = dice.percent(25);
  if (reopening.downstream) body["downstream"] = true;
  if (dice.percent(7)) {
    reopening.repeats = "";
    body["repeat_effects"] = true;
  } else if (dice.percent(7)) {
    const ToolPlan& tool = dice.among(desk.stage.evidence.file().tools);
    reopening.repeats = tool.program;
    body["repeat_effects"].emplace_array().emplace_back(tool.name());
  }
  const std::string path =
      fmt::format("runs/{}/{}", reopening.run, reopening.verb == Verb::kClear ? "clear" : "retry");
  if (dice.percent(8)) {
    body["dry_run"] = true;
    desk.stage.chronicle.count("a dry run");
    desk.inquire("POST", path, body);
  } else {
    desk.post(action, std::move(reopening), path, body);
  }
}

bool do_retry(Desk& desk, const Json& status) {
  std::vector<std::string> failed;
  for (const Json& task : status.at("tasks").as_array()) {
    const std::string_view state = json_text(task, "state");
    if (state == "failed" || state == "cancelled") failed.emplace_back(json_text(task, "id"));
  }
  if (failed.empty()) return false;
  post_reopening(desk, "retry",
                 {Verb::kRetry, run_in(status), desk.dice.percent(40) ? desk.dice.among(failed) : ""}, {});
  return true;
}

bool do_clear(Desk& desk, const Json& status) {
  Instruction clear{Verb::kClear, run_in(status), desk.dice.percent(50) ? draw_task_id(desk, status) : ""};
  JsonObject body;
  clear.upstream = !clear.task.empty() && desk.dice.percent(25);
  if (clear.upstream) body["upstream"] = true;
  if (desk.dice.percent(15)) body["only_failed"] = true;
  post_reopening(desk, "clear", std::move(clear), std::move(body));
  return true;
}

bool do_clear_from_step(Desk& desk, const Json& status) {
  Instruction clear{Verb::kClear, run_in(status), draw_task_id(desk, status)};
  const Json journal = desk.stage.onlooker.journal(fmt::format("{}/{}", clear.run, clear.task));
  const JsonArray& steps = journal.at("steps").as_array();
  if (steps.empty()) return false;
  const unsigned kept = std::max({desk.dice.below(steps.size()), desk.dice.below(steps.size())});
  clear.kept_answers.emplace();
  for (unsigned i = 0; i < kept; ++i) clear.kept_answers->emplace(json_text(steps[i], "text"));
  post_reopening(desk, "clear from a step", std::move(clear), {{"from_step", kept + 1}});
  return true;
}

bool do_edit(Desk& desk, const Json& status) {
  Blueprint blueprint = desk.stage.evidence.file();
  const std::string change = revise(blueprint, desk.dice);
  desk.stage.chronicle.tell("file      revision {} {}", blueprint.revision, change);
  desk.save_file(std::move(blueprint));
  return desk.dice.percent(30) || do_clear(desk, status);
}

bool do_mark(Desk& desk, const Json& status) {
  Instruction mark{Verb::kMark, run_in(status), draw_task_id(desk, status)};
  mark.state = desk.dice.one_of({"success", "failed", "skipped"});
  const std::string path = fmt::format("runs/{}/tasks/{}/mark", mark.run, mark.task);
  desk.post("mark", mark, path, {{"state", mark.state}});
  return true;
}

bool do_cancel(Desk& desk, const Json& status) {
  if (!status.at("ended_at").is_null()) return false;
  desk.post("cancel", {Verb::kCancel, run_in(status)}, fmt::format("runs/{}/cancel", run_in(status)), {});
  return true;
}

bool do_resume(Desk& desk, const Json& status) {
  if (!status.at("ended_at").is_null() || status.at("active") == true) return false;
  desk.post("resume", {Verb::kResume, run_in(status)}, fmt::format("runs/{}/resume", run_in(status)), {});
  return true;
}

// Starts another run, or asks again for one that exists.
bool do_run(Desk& desk, const Json& status) {
  constexpr std::size_t kMostRuns = 3;
  const bool is_new = desk.runs.size() < kMostRuns && desk.dice.percent(80);
  if (is_new) desk.runs.push_back(fmt::format("r{}", desk.runs.size() + 1));
  desk.start_run(is_new ? desk.runs.back() : run_in(status));
  return true;
}

bool do_stop(Desk& desk, const Json& status) {
  if (status.at("active") == true) desk.machine.stop();
  return status.at("active") == true;
}

bool do_kill(Desk& desk, const Json& status) {
  if (!status.at("ended_at").is_null()) return false;
  desk.machine.crash(
      desk.dice.up_to(desk.dice.one_of<Duration>({std::chrono::seconds(1), std::chrono::minutes(2)})));
  return true;
}

}  // namespace

std::span<const PeoplesAction> peoples_actions() {
  static constexpr auto kActions = std::to_array<PeoplesAction>({
      {"approve", 40, do_approve},
      {"approve with edits", 15, do_approve_with_edits},
      {"reject", 10, do_reject},
      {"resolve", 40, do_resolve},
      {"retry", 25, do_retry},
      {"clear", 6, do_clear},
      {"clear from a step", 6, do_clear_from_step},
      {"edit", 8, do_edit},
      {"mark", 2, do_mark},
      {"cancel", 3, do_cancel},
      {"resume", 10, do_resume},
      {"run", 4, do_run},
      {"stop", 4, do_stop},
      {"kill", 4, do_kill},
  });
  return kActions;
}

void let_go_on(Desk& desk, const Json& interrupt) {
  if (json_text(interrupt, "kind") == "outcome_unknown") {
    resolve_truthfully(desk, interrupt);
  } else {
    desk.post("approve", answer_to(interrupt, Verb::kApprove), route_to(interrupt, "approve"), {});
  }
}

}  // namespace perdure
