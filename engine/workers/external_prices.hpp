#pragma once

// A task's own process may ask any model, and not only the task's. Each answer costs the price of the model
// that it was asked of.

#include <optional>
#include <string_view>

#include "engine/calls/model_call.hpp"
#include "engine/state/run.hpp"

namespace perdure {

class ExternalPrices {
 public:
  // `own` is the task's model, rendered. All three outlive this.
  ExternalPrices(const Run& run, const Task& task, const Transcript& own)
      : run_(run), task_(task), own_(own) {}

  // The usage with its cost, which is none if the file has no price for a model of that name.
  Usage priced_as(const Usage& usage, std::string_view name) const;
  // Why the task may not use that model: its `cost` limit could not count it.
  std::optional<Failure> uncountable(std::string_view name) const;
  // The model whose price that is, or null.
  const ModelDef* priced_model(std::string_view name) const;

 private:
  const Run& run_;
  const Task& task_;
  const Transcript& own_;
};

}  // namespace perdure
