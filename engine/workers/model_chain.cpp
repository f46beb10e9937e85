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

void take_opening(Transcript& stand_in, const Transcript& first) {
  stand_in.instructions = first.instructions;
  stand_in.tools = first.tools;
  stand_in.output_schema = first.output_schema;
  stand_in.prompt = first.prompt;
  stand_in.summarized_turns = first.summarized_turns;
  stand_in.session_turns = first.session_turns;
  stand_in.asks_for_summary = first.asks_for_summary;
}

}  // namespace

ModelChain::ModelChain(std::shared_ptr<Transcript> first) : answered_by_(first->turns.size(), std::string()) {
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

std::optional<Failure> ModelChain::fall_back(const Run& run, const Task& task, Failure failure) {
  // Any other failure says that the file or the request is wrong, which a stand-in would only hide.
  const bool is_unavailable =
      failure.cause == FailureClass::kTransient || failure.type == errors::kModelQuota;
  const std::string& next = links_[current_].transcript->model->fallback;
  failure_ = joined_failures(failure_, std::move(failure));
  if (!is_unavailable || next.empty() || task.attempt->is_stopping()) return failure_;
  if (current_ + 1 == links_.size()) {
    auto opened = empty_transcript(run, task, next);
    if (!opened) return joined_failures(failure_, permanent(opened.error()));
    take_opening(**opened, first());
    links_.push_back({*opened, model_digest(**opened)});
  }
  ++current_;
  return std::nullopt;
}

void ModelChain::add_turn(Turn turn, std::string answered_by) {
  turn.from_another_model = !answered_by.empty();
  links_.front().transcript->turns.push_back(std::move(turn));
  answered_by_.emplace_back(std::move(answered_by));
  current_ = 0;
  failure_.reset();
}

void ModelChain::add_message(const MessageContent& message) {
  const bool has_turns = !first().turns.empty();
  for (const Link& link : links_) {
    Transcript& transcript = *link.transcript;
    transcript.encoded.reset();
    if (!has_turns) transcript.prompt.append(message);
    if (has_turns && transcript.turns.size() == answered_by_.size())
      transcript.turns.back().follow_up.append(message);
  }
}

void ModelChain::show_session(const MessageContent& opening, std::vector<Turn> turns) {
  links_.front().transcript->session_turns = turns.size();
  show(opening, std::vector(first().tools), 0, std::move(turns));
}

void ModelChain::show(const MessageContent& prompt, const std::vector<ToolOffer>& tools,
                      std::size_t summarized_turns, std::vector<Turn> turns) {
  for (const Link& link : links_) {
    Transcript& transcript = *link.transcript;
    transcript.prompt = prompt;
    transcript.tools = tools;
    transcript.summarized_turns = summarized_turns;
    transcript.turns.clear();
    transcript.encoded.reset();
    transcript.files.clear();
  }
  for (Turn& turn : turns) turn.from_another_model = true;
  answered_by_.assign(turns.size(), std::nullopt);
  links_.front().transcript->turns = std::move(turns);
}

}  // namespace perdure
