#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/workers/toolbox.hpp"

namespace perdure {

// A conversation's model, and those that stand in for it when it fails. Each turn starts with the first.
class ModelChain {
 public:
  explicit ModelChain(std::shared_ptr<Transcript> first);

  const Transcript& first() const { return *links_.front().transcript; }
  // That of the model whose turn it is to be asked, with all the turns so far.
  std::shared_ptr<const Transcript> current();
  // For ModelStep::fallback: tells a stand-in from the first model, whose mark is empty.
  const std::string& mark() const { return links_[current_].mark; }

  // Moves on to the current model's `fallback`, or returns the failure that the attempt ends with.
  std::optional<Failure> fall_back(const Run& run, const Task& task, const Toolbox& tools, Failure failure);
  void add_turn(Turn turn, std::string answered_by);

 private:
  struct Link {
    std::shared_ptr<Transcript> transcript;
    std::string mark;
  };

  std::vector<Link> links_;
  std::vector<std::string> answered_by_;  // The mark for each turn.
  std::size_t current_ = 0;
  std::optional<Failure> failure_;  // Of this turn so far.
};

}  // namespace perdure
