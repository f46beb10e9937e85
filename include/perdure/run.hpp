#pragma once

// Running an agent. Each function blocks, any thread may call it, and none throws. An Error means that the
// request was refused or the store failed; a run that pauses or fails is a RunResult.

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "perdure/agent.hpp"

namespace perdure::v1 {

// Where runs are kept. Copies share one store, which closes with the last of them.
class Store {
 public:
  struct Impl;

  // A data folder, created if need be. One process holds it at a time, and serves the command line meanwhile.
  // If another holds it for longer than `patience`, the error is a StoreBusyError.
  // Or a postgresql:// URL, which any number of programs and daemons can share.
  PERDURE_API static Result<Store> open(const std::string& folder,
                                        std::chrono::milliseconds patience = std::chrono::seconds(5));
  PERDURE_API static Result<Store> in_memory();

  // There are no moves, so that no Store is ever empty.
  Store(const Store&) = default;
  Store& operator=(const Store&) = default;
  ~Store() = default;

 private:
  explicit Store(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}
  std::shared_ptr<Impl> impl_;
};

// All the records of a run that has no store. It never changes.
class State {
 public:
  struct Impl;

  PERDURE_API static Result<State> from_json(const std::string& json);
  const std::string& to_json() const { return json_; }
  bool operator==(const State&) const = default;

 private:
  explicit State(std::string json) : json_(std::move(json)) {}
  std::string json_;
};

// A user's message, or a conversation to go on with.
struct Input {
  Input(std::string message) : items{Item::user(std::move(message))} {}
  Input(const char* message) : items{Item::user(message)} {}
  Input(std::vector<Item> conversation) : items(std::move(conversation)) {}

  std::vector<Item> items;
};

enum class Status { kCompleted, kAwaitingApproval, kFailed };

struct Usage {
  std::uint64_t model_calls = 0;
  std::uint64_t tool_calls = 0;
  std::uint64_t input_tokens = 0;
  std::uint64_t output_tokens = 0;
  double cost = 0;
};

// How far a run's undo has come.
struct UndoProgress {
  bool is_done = false;  // Otherwise it awaits a decision, or was stopped and earlier effects stand.
  // The tool of each call, in the order that they were made.
  std::vector<std::string> undone;
  std::vector<std::string> kept;
};

struct RunResult {
  Status status = Status::kFailed;
  std::string run_id;
  std::optional<std::string> output;  // Only if it completed.
  std::vector<Pending> pending;       // Only if it awaits approval, and then never empty.
  std::optional<Error> error;         // Only if it failed.
  std::vector<Item> items;            // The input, and then what has happened, in order.
  Usage usage;
  std::optional<State> state;          // Only if it has no store.
  std::optional<UndoProgress> undo{};  // From the start of an undo until a retry.
};

// Starts a run, and takes it as far as it goes without a person. An empty `run_id` is made up. A known one
// with the same agent and input goes on with that run, or returns its stored result.
PERDURE_API Result<RunResult> run(const Agent& agent, const Input& input, const Store& store,
                                  const std::string& run_id = {});

// Records the decision and goes on. Without one it picks up a run that crashed, or was decided elsewhere.
// A run that has completed or failed returns its stored result, and nothing runs.
PERDURE_API Result<RunResult> resume(const std::string& run_id, const Store& store, const Agent& agent,
                                     const std::optional<Decision>& decision = std::nullopt);

// Takes a failed run on from its journal, with its limits renewed. Any other run goes on as it would.
PERDURE_API Result<RunResult> retry(const std::string& run_id, const Store& store, const Agent& agent);

// Takes the run's effects back, the latest first, as far as that goes without a person. A run that has not
// ended is cancelled first. One that is being undone goes on with that.
PERDURE_API Result<RunResult> undo(const std::string& run_id, const Store& store, const Agent& agent);

// The result of a run that has paused or ended. Nothing runs.
PERDURE_API Result<RunResult> inspect(const std::string& run_id, const Store& store);

// The same with no store: the result carries the state.
PERDURE_API Result<RunResult> run(const Agent& agent, const Input& input);
PERDURE_API Result<RunResult> run(const Agent& agent, const State& state);
PERDURE_API Result<RunResult> retry(const Agent& agent, const State& state);
PERDURE_API Result<RunResult> undo(const Agent& agent, const State& state);
PERDURE_API Result<RunResult> inspect(const State& state);

// Pure: each returns a new state that holds the decision as a step.
PERDURE_API Result<State> decide(const State& state, const Decision& decision);
inline Result<State> approve(const State& state, std::string note = {}) {
  return decide(state, Decision::approve(std::move(note)));
}
inline Result<State> reject(const State& state, std::string note = {}) {
  return decide(state, Decision::reject(std::move(note)));
}

}  // namespace perdure::v1
