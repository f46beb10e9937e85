#pragma once

// One running task with no worker and no runtime, so that a test can speak the step protocol itself.

#include <memory>
#include <string>
#include <vector>

#include "engine/replay/keys.hpp"
#include "engine/replay/protocol.hpp"

namespace perdure {

// From "1.2.3".
StepPath path_at(std::string_view text);

// A call, and what the file says of its tool. The DAG defines `pay` and `mail`.
struct BenchCall {
  std::string tool = "pay";
  int order = 1;  // Its one argument.
  std::string key;
  ToolEffect effect = ToolEffect::kOnce;
  std::string command = tool;
  bool needs_approval = false;
  bool parallel = false;
  bool may_repeat = false;
};

class ReplayBench final : public KeyBook {
 public:
  ReplayBench();

  // The model gives an answer with these calls at that turn, or it replays. They are then begun together.
  // Returns a word for each:
  //   go, resend          It leaves: as a new effect, or under the idempotency key of one in doubt
  //   replay, reuse       It has the result of its own step, or of another call
  //   rejected, dropped   It never runs, and the model is told why
  //   ask, resolve        A person must approve it, or say whether it ran
  //   blocked, turn, key  It waits for a call that waits for a person, an earlier effect, or its key
  //   stop, later
  std::string begin(std::string_view turn, const std::vector<BenchCall>& calls);
  // Returns the word for a model's step, and answers it if it goes.
  std::string ask_model(std::string_view turn, std::string_view history,
                        const std::vector<BenchCall>& calls = {});
  StepRequest request_for(const StepPath& path, const BenchCall& call);
  std::string begin_one(StepRequest request);

  // The call's reply, with a tool's own error told to the model.
  const Step& end(std::string_view call, Delivery delivery = Delivery::kSucceeded);
  void approve(std::string_view call, std::optional<int> edited_order = std::nullopt);
  void reject(std::string_view call);
  // The engine dies, and the task starts again.
  void restart();
  // A person clears the task, and it starts again.
  void clear();

  const StepLog& log() { return *task().steps; }
  Task& task() { return run.task(1); }

  bool look_up(const Run& /*run*/, const Task& /*task*/, const CallIdentity& /*call*/) override {
    return true;
  }
  Result<std::vector<KeyedCall>> calls_with_key(const Run& /*run*/, const Task& asking,
                                                const CallIdentity& call) override;
  void wake_after(const Run& /*run*/, const Task& /*task*/, const CallIdentity& /*call*/,
                  const CallOrigin& /*busy*/) override {}

  Run run{"r"};
  Decision decision{run, Timestamp()};
  std::vector<KeyedCall> calls_of_other_runs;  // With whatever key is asked for.

 private:
  std::string word_for(const StepPath& path, const Admission& admission);
  void answer(std::string_view call, StepFinished end, Resolution resolution);
};

}  // namespace perdure
