#include "engine/workers/model_chain.hpp"

#include <fmt/core.h>

#include "engine/replay/fingerprint.hpp"
#include "engine/workers/transcript.hpp"

namespace perdure {
namespace {

// If either model may recover, a retry is worth making.
Failure joined_failures(const std::optional<Failure>& earlier, Failure later) {
  if (!earlier) return later;
  std::string message = fmt::format("{}; then its fallback, {}", earlier->message, later.message);
  if (earlier->retryable() && !later.retryable()) later = *earlier;
  later.message = std::move(message);
  return later;
}

}  // namespace

ModelChain::ModelChain(std::shared_ptr<Transcript> first) : answered_by_(first->turns.size()) {
  links_.push_back({std::move(first)});
}

std::shared_ptr<const Transcript> ModelChain::current() {
  const Link& link = links_[current_];
  std::vector<Turn>& turns = link.transcript->turns;
  while (turns.size() < answered_by_.size()) {
    const std::size_t next = turns.size();
    turns.emplace_back(first().turns[next]).from_another_model = answered_by_[next] != link.mark;
  }
  return link.transcript;
}

std::optional<Failure> ModelChain::fall_back(const Run& run, const Task& task, const Toolbox& tools,
                                             Failure failure) {
  // Any other failure says that the file or the request is wrong, which a stand-in would only hide.
  const bool is_unavailable =
      failure.cause == FailureClass::kTransient || failure.type == errors::kModelQuota;
  const std::string& next = links_[current_].transcript->model->fallback;
  failure_ = joined_failures(failure_, std::move(failure));
  if (!is_unavailable || next.empty() || task.attempt->is_stopping()) return failure_;
  if (current_ + 1 == links_.size()) {
    auto opened = open_transcript(run, task, tools, next, first().prompt);
    if (!opened) return joined_failures(failure_, permanent(opened.error()));
    links_.push_back({*opened, model_digest(**opened)});
  }
  ++current_;
  return std::nullopt;
}

void ModelChain::add_turn(Turn turn, std::string answered_by) {
  turn.from_another_model = !answered_by.empty();
  links_.front().transcript->turns.push_back(std::move(turn));
  answered_by_.push_back(std::move(answered_by));
  current_ = 0;
  failure_.reset();
}

}  // namespace perdure
