#include "tests/simulation/actions.hpp"

#include <algorithm>
#include <array>

namespace perdure {
namespace {

std::string run_in(const Json& status) { return std::string(json_text(status, "run_id")); }

const Json* draw_interrupt(People& people, const Json& status,
                           std::initializer_list<std::string_view> kinds) {
  std::vector<const Json*> open;
  for (const Json& interrupt : status.at("interrupts").as_array()) {
    if (std::ranges::count(kinds, json_text(interrupt, "kind")) > 0) open.push_back(&interrupt);
  }
  return open.empty() ? nullptr : people.dice.among(open);
}

std::string draw_task_id(People& people, const Json& status) {
  return std::string(json_text(people.dice.among(status.at("tasks").as_array()), "id"));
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

void resolve_truthfully(People& people, const Json& interrupt) {
  Instruction resolve = answer_to(interrupt, Verb::kResolve);
  resolve.idempotency_key = people.stage.onlooker.idempotency_key_of(interrupt);
  JsonObject body;
  const bool knows_output = people.dice.percent(70);
  for (const Sending& call : people.stage.evidence.sendings) {
    if (call.idempotency_key != resolve.idempotency_key || !call.acted) continue;
    resolve.ran = true;
    if (knows_output) body["output"] = call.result;
  }
  body["outcome"] = resolve.ran ? "ran" : "not_ran";
  people.post("resolve", std::move(resolve), route_to(interrupt, "resolve"), body);
}

bool do_resolve(People& people, const Json& status) {
  const Json* interrupt = draw_interrupt(people, status, {"outcome_unknown"});
  if (interrupt != nullptr) let_go_on(people, *interrupt);
  return interrupt != nullptr;
}

bool do_approve(People& people, const Json& status) {
  const Json* interrupt = draw_interrupt(people, status, {"approval", "guardrail"});
  if (interrupt != nullptr) let_go_on(people, *interrupt);
  return interrupt != nullptr;
}

bool do_approve_with_edits(People& people, const Json& status) {
  const Json* interrupt = draw_interrupt(people, status, {"approval"});
  if (interrupt == nullptr) return false;
  JsonObject arguments = interrupt->at("arguments").as_object();
  if (people.dice.percent(70)) {
    arguments["amount"] = people.dice.one_of({kLargeAmount / 2, kLargeAmount - 1, kLargeAmount * 2});
  } else {
    arguments["order"] = people.dice.between(1, 3);
  }
  Instruction approval = answer_to(*interrupt, Verb::kApprove);
  approval.edited = canonical_json(arguments);
  if (approval.edited == canonical_json(interrupt->at("arguments"))) return false;
  JsonObject body;
  body["arguments"] = std::move(arguments);
  people.post("approve with edits", std::move(approval), route_to(*interrupt, "approve"), body);
  return true;
}

bool do_reject(People& people, const Json& status) {
  const Json* interrupt = draw_interrupt(people, status, {"approval", "guardrail"});
  if (interrupt != nullptr)
    people.post("reject", answer_to(*interrupt, Verb::kReject), route_to(*interrupt, "reject"), {});
  return interrupt != nullptr;
}

// Draws the flags that retry and clear share, and sends it.
void post_reopening(People& people, std::string_view action, Instruction reopening, JsonObject body) {
  Dice& dice = people.dice;
  if (!reopening.task.empty()) body["task"] = reopening.task;
  reopening.downstream = dice.percent(25);
  if (reopening.downstream) body["downstream"] = true;
  if (dice.percent(7)) {
    reopening.repeats = "";
    body["repeat_effects"] = true;
  } else if (dice.percent(7)) {
    const ToolPlan& tool = dice.among(people.stage.evidence.file().tools);
    reopening.repeats = tool.program;
    body["repeat_effects"].emplace_array().emplace_back(tool.name());
  }
  const std::string path =
      fmt::format("runs/{}/{}", reopening.run, reopening.verb == Verb::kClear ? "clear" : "retry");
  if (dice.percent(8)) {
    body["dry_run"] = true;
    people.stage.chronicle.count("a dry run");
    people.inquire("POST", path, body);
  } else {
    people.post(action, std::move(reopening), path, body);
  }
}

bool do_retry(People& people, const Json& status) {
  std::vector<std::string> failed;
  for (const Json& task : status.at("tasks").as_array()) {
    const std::string_view state = json_text(task, "state");
    if (state == "failed" || state == "cancelled") failed.emplace_back(json_text(task, "id"));
  }
  if (failed.empty()) return false;
  post_reopening(people, "retry",
                 {Verb::kRetry, run_in(status), people.dice.percent(40) ? people.dice.among(failed) : ""},
                 {});
  return true;
}

bool do_clear(People& people, const Json& status) {
  Instruction clear{Verb::kClear, run_in(status),
                    people.dice.percent(50) ? draw_task_id(people, status) : ""};
  JsonObject body;
  clear.upstream = !clear.task.empty() && people.dice.percent(25);
  if (clear.upstream) body["upstream"] = true;
  if (people.dice.percent(15)) body["only_failed"] = true;
  post_reopening(people, "clear", std::move(clear), std::move(body));
  return true;
}

bool do_clear_from_step(People& people, const Json& status) {
  Instruction clear{Verb::kClear, run_in(status), draw_task_id(people, status)};
  const Json journal = people.stage.onlooker.journal(fmt::format("{}/{}", clear.run, clear.task));
  const JsonArray& steps = journal.at("steps").as_array();
  if (steps.empty()) return false;
  const unsigned kept = std::max({people.dice.below(steps.size()), people.dice.below(steps.size())});
  clear.kept_answers.emplace();
  for (unsigned i = 0; i < kept; ++i) clear.kept_answers->emplace(json_text(steps[i], "text"));
  post_reopening(people, "clear from a step", std::move(clear), {{"from_step", kept + 1}});
  return true;
}

bool do_edit(People& people, const Json& status) {
  Blueprint blueprint = people.stage.evidence.file();
  const std::string change = revise(blueprint, people.dice);
  people.stage.chronicle.tell("file      revision {} {}", blueprint.revision, change);
  people.save_file(std::move(blueprint));
  return people.dice.percent(30) || do_clear(people, status);
}

bool do_mark(People& people, const Json& status) {
  Instruction mark{Verb::kMark, run_in(status), draw_task_id(people, status)};
  mark.state = people.dice.one_of({"success", "failed", "skipped"});
  const std::string path = fmt::format("runs/{}/tasks/{}/mark", mark.run, mark.task);
  people.post("mark", mark, path, {{"state", mark.state}});
  return true;
}

bool do_cancel(People& people, const Json& status) {
  if (!status.at("ended_at").is_null()) return false;
  people.post("cancel", {Verb::kCancel, run_in(status)}, fmt::format("runs/{}/cancel", run_in(status)), {});
  return true;
}

bool do_resume(People& people, const Json& status) {
  if (!status.at("ended_at").is_null() || status.at("active") == true) return false;
  people.post("resume", {Verb::kResume, run_in(status)}, fmt::format("runs/{}/resume", run_in(status)), {});
  return true;
}

// Starts another run, or asks again for one that exists.
bool do_run(People& people, const Json& status) {
  constexpr std::size_t kMostRuns = 3;
  const bool is_new = people.runs.size() < kMostRuns && people.dice.percent(80);
  if (is_new) people.runs.push_back(fmt::format("r{}", people.runs.size() + 1));
  people.start_run(is_new ? people.runs.back() : run_in(status));
  return true;
}

bool do_stop(People& people, const Json& status) {
  if (status.at("active") == true) people.machine.stop();
  return status.at("active") == true;
}

bool do_kill(People& people, const Json& status) {
  if (!status.at("ended_at").is_null()) return false;
  people.machine.crash(
      people.dice.up_to(people.dice.one_of<Duration>({std::chrono::seconds(1), std::chrono::minutes(2)})));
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

void let_go_on(People& people, const Json& interrupt) {
  if (json_text(interrupt, "kind") == "outcome_unknown") {
    resolve_truthfully(people, interrupt);
  } else {
    people.post("approve", answer_to(interrupt, Verb::kApprove), route_to(interrupt, "approve"), {});
  }
}

}  // namespace perdure
