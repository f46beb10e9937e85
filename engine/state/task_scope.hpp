#pragma once

#include "engine/state/run.hpp"

namespace perdure {

// What a run's own expressions see: its tasks as they stood at `clock`.
class RunScope : public Scope {
 public:
  explicit RunScope(const Run& run) : RunScope(run, run.definitions.back(), kLatest) {}

  const Json* root(std::string_view name) const override;
  const Json* task_field(std::string_view task, std::string_view field) const final;

 protected:
  RunScope(const Run& run, const Definition& definition, RunClock clock)
      : run_(run), definition_(definition), clock_(clock) {}

 private:
  const Run& run_;
  const Definition& definition_;
  RunClock clock_;
};

// A task's also see its item, and a tool call's arguments if any.
class TaskScope final : public RunScope {
 public:
  TaskScope(const Run& run, const Task& task, RunClock clock, const Json* arguments = nullptr)
      : RunScope(run, *task.definition, clock), task_(task), arguments_(arguments) {}

  // The scope of a task that has started, which stays the same until it is cleared.
  static TaskScope of_inputs(const Run& run, const Task& task, const Json* arguments = nullptr) {
    return {run, task, task.inputs_at.value_or(kLatest), arguments};
  }

  const Json* root(std::string_view name) const override;

 private:
  const Task& task_;
  const Json* arguments_;
};

// The same with further names, such as a guardrail's `output` or a notification's `event`.
class WiderScope final : public Scope {
 public:
  WiderScope(const Scope& outer, const JsonObject& names) : outer_(outer), names_(names) {}

  const Json* root(std::string_view name) const override {
    const Json* own = names_.if_contains(name);
    return own != nullptr ? own : outer_.root(name);
  }
  const Json* task_field(std::string_view task, std::string_view field) const override {
    return outer_.task_field(task, field);
  }

 private:
  const Scope& outer_;
  const JsonObject& names_;
};

// Only these names, where there is no run yet.
class NamesScope final : public Scope {
 public:
  explicit NamesScope(const JsonObject& names) : names_(names) {}

  const Json* root(std::string_view name) const override { return names_.if_contains(name); }
  const Json* task_field(std::string_view /*task*/, std::string_view /*field*/) const override {
    return nullptr;
  }

 private:
  const JsonObject& names_;
};

// For text that is only shown or recorded, such as a prompt or a notification. It may be masked.
class ShownScope final : public Scope {
 public:
  explicit ShownScope(const Scope& outer) : outer_(outer) {}

  const Json* root(std::string_view name) const override { return outer_.root(name); }
  const Json* task_field(std::string_view task, std::string_view field) const override {
    return outer_.task_field(task, field);
  }
  bool shows_masked_text() const override { return true; }

 private:
  const Scope& outer_;
};

// Puts the key that an expression came from before its error.
Error in_key(std::string_view key, const Error& error);

}  // namespace perdure
