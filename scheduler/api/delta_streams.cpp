#include "scheduler/api/delta_streams.hpp"

namespace perdure {

void DeltaStreams::add(const Run& run, const Task& task, StepNumber step, const TextDelta& delta) {
  const auto [entry, is_new] = streams_.try_emplace({run.id, task.number, step});
  Stream& stream = entry->second;
  if (is_new) {
    stream.facts = {{"type", "delta"},
                    {"run_id", run.id},
                    {"dag", run.origin.dag},
                    {"task", task.id},
                    {"attempt", task.attempts},
                    {"step", step},
                    {"agent", task.steps->step(step).began.agent}};
  }
  if (delta.resets) stream = {.facts = std::move(stream.facts), .tries = stream.tries + 1};
  stream.text += delta.text;
  if (!is_wanted_(run.id)) return;
  unsent_.insert(entry->first);
  // This may be inside a transfer, so nothing is sent from here.
  if (!std::exchange(is_pausing_, true)) pause_.start({}, [this] { send_unsent(); });
}

void DeltaStreams::send_unsent() {
  constexpr std::chrono::milliseconds kBetweenPieces(25);
  is_pausing_ = !unsent_.empty();
  for (const Key& key : std::exchange(unsent_, {})) send_rest(streams_.at(key));
  if (is_pausing_) pause_.start(kBetweenPieces, [this] { send_unsent(); });
}

void DeltaStreams::end(const std::string& run_id, TaskNumber task, StepNumber step) {
  const auto ended = streams_.extract({run_id, task, step});
  if (!ended) return;
  unsent_.erase(ended.key());
  if (!is_wanted_(run_id)) return;
  send_rest(ended.mapped(), true);
}

bool DeltaStreams::has_any_of(const std::string& run_id) const {
  const auto first = streams_.lower_bound({run_id, 0, 0});
  return first != streams_.end() && std::get<0>(first->first) == run_id;
}

void DeltaStreams::send_from_start(const std::string& run_id) {
  for (auto next = streams_.lower_bound({run_id, 0, 0});
       next != streams_.end() && std::get<0>(next->first) == run_id; ++next) {
    next->second.sent = 0;
    send_rest(next->second);
  }
}

void DeltaStreams::send_rest(Stream& stream, bool is_last) {
  JsonObject piece = stream.facts;
  piece["time"] = format_timestamp(loop_.now());
  piece["text"] = std::string_view(stream.text).substr(stream.sent);
  piece["at"] = JsonArray{stream.tries, std::exchange(stream.sent, stream.text.size()), is_last};
  send_(std::move(piece));
}

std::optional<JsonObject> DeltaReader::take(const Json& piece) {
  boost::json::error_code ignored;
  const JsonArray& at = piece.at("at").as_array();
  const auto tries = at.at(0).to_number<std::uint64_t>(ignored);
  const auto offset = at.at(1).to_number<std::uint64_t>(ignored);
  const auto entry = positions_
                         .try_emplace({std::string(json_text(piece, "task")),
                                       piece.at("step").to_number<std::uint64_t>(ignored)})
                         .first;
  Position& position = entry->second;
  const bool resets = std::exchange(position.tries, tries) != tries && std::exchange(position.bytes, 0) > 0;
  std::string_view text = json_text(piece, "text");
  // After a gap it waits for the text to be sent from its start.
  text.remove_prefix(offset <= position.bytes ? std::min<std::size_t>(position.bytes - offset, text.size())
                                              : text.size());
  std::optional<JsonObject> event;
  if (resets || !text.empty()) {
    event = piece.get_object();
    event->erase("at");
    (*event)["text"] = text;
    (*event)["index"] = position.events++;
    (*event)["reset"] = resets;
    position.bytes += text.size();
  }
  if (at.at(2) == true) positions_.erase(entry);
  return event;
}

}  // namespace perdure
