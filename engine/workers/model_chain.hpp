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
  std::optional<Failure> fall_back(const Run& run, const Task& task, Failure failure);
  void add_turn(Turn turn, std::string answered_by);
  // To the last turn, or without one to the prompt.
  void add_message(const MessageContent& message);
  // As show(), for the turns that other tasks took.
  void show_session(const MessageContent& opening, std::vector<Turn> turns);
  // Replaces what the models are shown. A signature covers all that came before its reasoning, so none of
  // these turns' provider state is sent any more.
  void show(const MessageContent& prompt, const std::vector<ToolOffer>& tools, std::size_t summarized_turns,
            std::vector<Turn> turns);

 private:
  struct Link {
    std::shared_ptr<Transcript> transcript;
    std::string mark;
  };

  std::vector<Link> links_;
  std::vector<std::optional<std::string>> answered_by_;  // The mark for each turn whose state may be sent.
  std::size_t current_ = 0;
  std::optional<Failure> failure_;  // Of this turn so far.
};

}  // namespace perdure
