#pragma once

// The text of answers that are being written. It is in no journal, so the process that has the request keeps
// it, and sends it again from its start for a listener that comes late.
//
// Between processes it travels as *pieces*, which say where in which try they stand. Each listener's
// DeltaReader makes `delta` events of those that it has not seen.

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "engine/state/run.hpp"
#include "operators/scoped_timer.hpp"

namespace perdure {

class DeltaStreams {
 public:
  DeltaStreams(EventLoop& loop, std::function<bool(const std::string& run_id)> is_wanted,
               std::function<void(JsonObject piece)> send)
      : loop_(loop), is_wanted_(std::move(is_wanted)), send_(std::move(send)), pause_(loop) {}

  void add(const Run& run, const Task& task, StepNumber step, const TextDelta& delta);
  void end(const std::string& run_id, TaskNumber task, StepNumber step);
  bool is_empty() const { return streams_.empty(); }
  bool has_any_of(const std::string& run_id) const;
  void send_from_start(const std::string& run_id);

 private:
  using Key = std::tuple<std::string, TaskNumber, StepNumber>;
  struct Stream {
    JsonObject facts;
    std::string text;
    std::size_t sent = 0;
    unsigned tries = 0;  // That have failed.
  };

  void send_rest(Stream& stream, bool is_last = false);
  void send_unsent();

  EventLoop& loop_;
  std::function<bool(const std::string&)> is_wanted_;
  std::function<void(JsonObject)> send_;
  std::map<Key, Stream> streams_;
  std::set<Key> unsent_;
  ScopedTimer pause_;  // Pieces that come during it go together.
  bool is_pausing_ = false;
};

class DeltaReader {
 public:
  std::optional<JsonObject> take(const Json& piece);

 private:
  struct Position {
    std::uint64_t tries = 0;
    std::uint64_t bytes = 0;
    std::uint64_t events = 0;
  };
  std::map<std::pair<std::string, std::uint64_t>, Position> positions_;  // By task and step.
};

}  // namespace perdure
