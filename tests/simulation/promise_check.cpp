#include "tests/simulation/promise_check.hpp"

#include <algorithm>

#include "tests/simulation/answer_check.hpp"
#include "tests/simulation/deeds.hpp"

namespace perdure {
namespace {

bool is_marked(const Json& task) { return json_text(task, "reason").starts_with("marked by"); }

// Such a state changes only when someone asks.
bool is_final(const Json& task) {
  const bool is_group = json_member(task, "instance_counts") != nullptr;
  return !is_group && (json_text(task, "state") == "success" || is_marked(task));
}

bool is_same_question(const Json& one, const Json& other) {
  return std::ranges::all_of(names("kind", "task", "step", "tool", "arguments", "created_at"),
                             [&](std::string_view key) { return one.at(key) == other.at(key); });
}

std::string_view resolution_of(const Instruction& decision) {
  if (decision.verb == Verb::kResolve) return decision.ran ? "ran" : "not_ran";
  return decision.verb == Verb::kApprove ? "approved" : "rejected";
}

}  // namespace

bool PromiseCheck::may_be_changed_by_admin(const TaskName& task, Moment since) const {
  return std::ranges::any_of(evidence_.instructions, [&](const Instruction& instruction) {
    return instruction.is_admin_command() && instruction.takes(task) && instruction.may_follow(since);
  });
}

bool PromiseCheck::may_be_reopened(std::string_view run, Moment since) const {
  return std::ranges::any_of(evidence_.instructions, [&](const Instruction& instruction) {
    return instruction.is_admin_command() && instruction.run == run && instruction.may_follow(since);
  });
}

void PromiseCheck::on_status(const Json& status, Moment asked_at) {
  Chronicle& chronicle = evidence_.chronicle;
  const std::string run(json_text(status, "run_id"));
  const std::string_view state = json_text(status, "state");
  runs_.emplace(run, 0);
  for (const Json& task : status.at("tasks").as_array()) {
    const TaskName name = fmt::format("{}/{}", run, json_text(task, "id"));
    if (json_text(task, "state") == "success") check_success(name, task, status);
    check_task(name, task, asked_at);
  }
  const JsonArray& interrupts = status.at("interrupts").as_array();
  for (const Json& interrupt : interrupts) check_interrupt(interrupt, asked_at);
  if (state == "success" && !interrupts.empty())
    chronicle.violate(Guarantee::kInterrupt, "{} succeeded with {} open", run,
                      json_text(interrupts[0], "id"));
  if (state == "waiting" && interrupts.empty())
    chronicle.violate(Guarantee::kEnding, "{} waits for nothing", run);
  for (const Instruction& cancel : evidence_.instructions) {
    if (cancel.verb != Verb::kCancel || !cancel.accepted || cancel.run != run || cancel.closed_at > asked_at)
      continue;
    // A run that was already timing out ends as failed.
    const bool has_stopped = state == "cancelled" || json_member(status, "failure") != nullptr ||
                             mentions(json_text(status, "reason"), "cancelled");
    if (!has_stopped && !may_be_reopened(run, cancel.sent_at))
      chronicle.violate(Guarantee::kAcknowledged, "{} was cancelled, and is {}", run, state);
  }
}

void PromiseCheck::check_task(const TaskName& name, const Json& task, Moment asked_at) {
  Statement& said = tasks_[name];
  if (said.heard_at > asked_at) return;
  if (said.heard_at > 0) {
    const Json& before = said.value;
    const bool has_changed =
        before.at("state") != task.at("state") || before.at("output") != task.at("output");
    if (task.at("attempts").to_number<int>() < before.at("attempts").to_number<int>() ||
        (has_changed && is_final(before) && !may_be_changed_by_admin(name, said.asked_at))) {
      evidence_.chronicle.violate(Guarantee::kAcknowledged, "{} was {} after {} attempts, and is {} after {}",
                                  name, json_text(before, "state"), to_json(before.at("attempts")),
                                  json_text(task, "state"), to_json(task.at("attempts")));
    }
  }
  said = {task, asked_at, evidence_.now};
}

void PromiseCheck::check_success(const TaskName& name, const Json& task, const Json& status) {
  Chronicle& chronicle = evidence_.chronicle;
  for (const Json& interrupt : status.at("interrupts").as_array()) {
    if (json_text(interrupt, "task") == id_of(name))
      chronicle.violate(Guarantee::kInterrupt, "{} succeeded with {} open", name, json_text(interrupt, "id"));
  }
  if (!is_final(task)) return;
  for (const Sending& call : evidence_.sendings) {
    if (call.task == name && call.effect == ToolEffect::kOnce && is_in_doubt(evidence_, call))
      chronicle.violate(Guarantee::kInterrupt, "{} succeeded with {} in doubt", name, call.program);
  }
  if (is_marked(task)) return;
  const std::string output = json_to_text(task.at("output"));
  const auto definition = definitions_.find(name);
  if (definition == definitions_.end()) {
    // Only a person's word can stand in for a call that the world has not seen, and people here are truthful.
    chronicle.violate(Guarantee::kInterrupt, "{} succeeded without doing anything", name);
    return;
  }
  const Blueprint& file = evidence_.revisions.at(definition->second.revision);
  const TaskPlan& plan = *file.task(id_of(name));
  if (!plan.script.empty() && (output != kScriptOutput || !evidence_.finished_scripts.contains(name)))
    chronicle.violate(Guarantee::kInterrupt, "{} succeeded, and its script has not got to its end", name);
  if (!plan.agent || (file.agents[*plan.agent].stops_early && !plan.is_external)) return;
  const bool was_said = std::ranges::any_of(evidence_.utterances, [&](const Utterance& answer) {
    return answer.conversation == name && answer.calls.empty() && answer.text == output;
  });
  if (!was_said)
    chronicle.violate(Guarantee::kInterrupt, "{} gave \"{}\", which is no final answer", name, output);
  // After a clear it may have replayed under other guardrails, without a word to the world.
  if (!may_be_changed_by_admin(name, definition->second.seen_at))
    check_guarded_text(evidence_, name, file.agents[*plan.agent], "output", output);
}

void PromiseCheck::check_interrupt(const Json& interrupt, Moment asked_at) {
  Chronicle& chronicle = evidence_.chronicle;
  const std::string id(json_text(interrupt, "id"));
  const auto [said, is_new] = interrupts_.try_emplace(id, Statement{interrupt});
  if (is_new) chronicle.count(fmt::format("an interrupt: {}", json_text(interrupt, "kind")));
  if (!is_same_question(said->second.value, interrupt))
    chronicle.violate(Guarantee::kAcknowledged, "{} now asks something else", id);
  if (const auto decision = decisions_.find(id);
      decision != decisions_.end() && decision->second->closed_at < asked_at)
    chronicle.violate(Guarantee::kAcknowledged, "{} was {}, and is open again", id,
                      resolution_of(*decision->second));
}

void PromiseCheck::on_accepted(const Instruction& instruction) {
  if (instruction.interrupt.is_null()) return;
  const std::string_view id = json_text(instruction.interrupt, "id");
  if (!decisions_.emplace(id, &instruction).second)
    evidence_.chronicle.violate(Guarantee::kAcknowledged, "{} was answered twice", id);
}

void PromiseCheck::on_event(const Json& event) {
  if (const Json* sequence = json_member(event, "sequence"))
    runs_[std::string(json_text(event, "run_id"))] = sequence->to_number<std::uint64_t>();
}

void PromiseCheck::on_activity(const TaskName& task, unsigned revision) {
  Chronicle& chronicle = evidence_.chronicle;
  if (evidence_.write_failed)
    chronicle.violate(Guarantee::kStop, "{} made a call after a failed write", task);
  for (const Instruction& cancel : evidence_.instructions) {
    if (cancel.verb == Verb::kCancel && cancel.accepted && cancel.run == run_of(task) &&
        !may_be_reopened(cancel.run, cancel.sent_at))
      chronicle.violate(Guarantee::kStop, "{} made a call after its run was cancelled", task);
  }
  if (const auto said = tasks_.find(task); said != tasks_.end() && is_final(said->second.value) &&
                                           !may_be_changed_by_admin(task, said->second.asked_at))
    chronicle.violate(Guarantee::kAcknowledged, "{} made a call after it had ended", task);
  for (const Sending& call : evidence_.sendings) {
    if (call.task == task && call.effect == ToolEffect::kOnce && call.heard_at <= evidence_.announced &&
        is_in_doubt(evidence_, call))
      chronicle.violate(Guarantee::kInterrupt, "{} went on with {}{} in doubt", task, call.program,
                        call.arguments);
  }
  Definition& kept = definitions_.try_emplace(task, Definition{revision}).first->second;
  const auto clears = [&](const Instruction& clear) {
    return clear.verb == Verb::kClear && clear.takes(task) && clear.may_follow(kept.seen_at);
  };
  if (kept.revision != revision && std::ranges::none_of(evidence_.instructions, clears)) {
    chronicle.violate(Guarantee::kDefinition, "{} went from revision {} to {} without a clear", task,
                      kept.revision, revision);
  }
  kept = {revision, evidence_.now};
}

void PromiseCheck::audit(bool in_full) {
  Chronicle& chronicle = evidence_.chronicle;
  for (const auto& [run, sequence] : runs_) {
    const auto stored = onlooker_.store().find(run);
    if (!*stored || (*stored)->head.sequence < sequence) {
      chronicle.violate(Guarantee::kAcknowledged, "the store lacks some or all of {}", run);
      return;
    }
    if (in_full) {
      const auto records = onlooker_.store().read_all(run);
      const Result<void> verified = records ? verify_chain(run, *records, (*stored)->head) : records.error();
      if (!verified) chronicle.violate(Guarantee::kChain, "{}", verified.error().message);
    }
    if (chronicle.violation()) return;
    const Moment asked_at = evidence_.tick();
    const Json status = onlooker_.get("runs/" + run);
    if (!status.is_null()) on_status(status, asked_at);
  }
  if (in_full) audit_interrupts();
}

void PromiseCheck::audit_interrupts() {
  std::map<TaskName, Json> journals;
  for (const auto& entry : interrupts_) {
    const std::string& id = entry.first;
    const Json& shown = entry.second.value;
    const TaskName task = fmt::format("{}/{}", json_text(shown, "run_id"), json_text(shown, "task"));
    if (!journals.contains(task)) journals[task] = onlooker_.journal(task);
    const JsonArray& kept = journals[task].at("interrupts").as_array();
    const auto* found =
        std::ranges::find_if(kept, [&](const Json& each) { return json_text(each, "id") == id; });
    if (found == kept.end() || !is_same_question(*found, shown)) {
      evidence_.chronicle.violate(Guarantee::kAcknowledged, "{} is not in the journal", id);
      return;
    }
    const Json* answer = json_member(*found, "answer");
    const std::string_view resolution = answer == nullptr ? "open" : json_text(*answer, "resolution");
    evidence_.chronicle.count(fmt::format("an interrupt closed as {}", resolution));
    if (const auto decision = decisions_.find(id);
        decision != decisions_.end() && resolution != resolution_of(*decision->second)) {
      evidence_.chronicle.violate(Guarantee::kAcknowledged, "{} was {}, and the journal has it as {}", id,
                                  resolution_of(*decision->second), resolution);
    }
  }
}

}  // namespace perdure
