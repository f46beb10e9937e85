// A program that calls tools by itself, some of them side by side, and stops at the first error.

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <set>
#include <vector>

#include "tests/simulation/external_process.hpp"

namespace perdure {
namespace {

class ScriptProgram final : public ExternalProgram {
 public:
  ScriptProgram(ExternalProcess& process, const TaskPlan& plan) : process_(process), steps_(plan.script) {}

  void start() override {
    enter_in_evidence();
    begin_next_group();
  }

 private:
  // Each read has arguments of its own, so that they name one step.
  Json arguments_for(const ScriptStep& step) const {
    JsonObject arguments{{"order", step.order}, {"amount", step.amount}};
    if (process_.code.tools[step.tool].effect == ToolEffect::kRead)
      arguments["tag"] = fmt::format("{}#{}", process_.task, step.id);
    return arguments;
  }

  // To the checker each step is an answer with one call, which is current for as long as the script has the
  // step.
  void enter_in_evidence() {
    Evidence& evidence = process_.stage.evidence;
    const std::string conversation = process_.task + "#script";
    const std::vector<Utterance*> earlier = evidence.current_answers(conversation);
    for (Utterance* entry : earlier) entry->is_current = false;
    std::vector<WantedCall*> added;
    for (const ScriptStep& step : steps_) {
      const std::string text = fmt::format("step{}", step.id);
      const auto kept = std::ranges::find(earlier, text, &Utterance::text);
      Utterance& entry = kept != earlier.end() ? **kept : evidence.utterances.emplace_back();
      if (kept == earlier.end()) {
        entry = {
            .task = process_.task, .conversation = conversation, .text = text, .given_at = evidence.tick()};
        added.push_back(&entry.calls.emplace_back(
            WantedCall{process_.code.tools[step.tool].program, canonical_json(arguments_for(step))}));
      }
      entry.is_current = true;
      entries_.push_back(&entry);
    }
    if (!earlier.empty() && !added.empty())
      process_.stage.chronicle.count("external: a script with a new step");
    for (WantedCall* call : added)
      call->left_overs = process_.stage.checker.calls.left_overs(process_.task, call->program);
  }

  void begin_next_group() {
    if (has_failed_) return process_.exit(std::nullopt);
    if (next_ == steps_.size()) return process_.exit(std::string(kScriptOutput));
    do {
      begin_step(next_++);
    } while (next_ < steps_.size() && steps_[next_].joins_previous);
    if (running_ > 1) process_.stage.chronicle.count("external: a script's steps side by side");
  }

  void begin_step(std::size_t index) {
    const ScriptStep& step = steps_[index];
    ToolPlan tool = process_.code.tools[step.tool];
    tool.effect = step.effect;
    ++running_;
    process_.call_tool(
        tool, tool_intent(tool, arguments_for(step)), [] {},
        [this, index](const Json& reply) {
          const std::optional<ToolResult> result = result_in(reply);
          if (result) process_.stage.checker.answers.on_script_result(*entries_[index], *result, results_);
          has_failed_ |= !result || result->is_error;
          if (--running_ == 0) begin_next_group();
        });
  }

  ExternalProcess& process_;
  const std::vector<ScriptStep>& steps_;
  std::vector<const Utterance*> entries_;  // For each step.
  std::set<std::string> results_;
  std::size_t next_ = 0;
  unsigned running_ = 0;
  bool has_failed_ = false;
};

}  // namespace

std::unique_ptr<ExternalProgram> make_script_program(ExternalProcess& process, const TaskPlan& plan) {
  return std::make_unique<ScriptProgram>(process, plan);
}

}  // namespace perdure
