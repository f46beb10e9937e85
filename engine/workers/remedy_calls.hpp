#pragma once

// Makes a check or an undo ready to send.

#include "engine/replay/call_rules.hpp"
#include "engine/state/task_scope.hpp"

namespace perdure {

// What a check or an undo sees: all that its task saw when it made the call, however often the task has been
// cleared since, and `args`, `call` and `result`.
class RemedyScope final : public RunScope {
 public:
  // If the call is an undo, then `call` is that, and the rest is of the call that it undoes.
  RemedyScope(const Run& run, const Task& task, const Step& call, const CallRules& rules);

  const Json* root(std::string_view name) const override;
  const Json& facts() const { return facts_; }
  Result<ToolCall> plan(const ActionDef& action) const;

 private:
  struct Origin {
    const Task& task;
    const Step& call;
    PastInputs inputs;
  };
  static Origin origin_of(const Run& run, const Task& task, const Step& call);
  RemedyScope(const Run& run, const CallRules& rules, Origin origin);

  const CallRules& rules_;
  Origin origin_;
  bool is_own_code_;
  JsonObject settings_;  // `params` and `env`.
  Json facts_;           // `args`, `call` and `result`, as a command gets them.
};

// The value, if the text is JSON. Otherwise the text, less a last line break.
Json value_in(std::string_view text);
// What people are shown of a check or an undo.
Json show(const ToolCall& call);

}  // namespace perdure
