#include "engine/replay/stopping.hpp"
#include "engine/state/task_scope.hpp"
#include "engine/workers/workers.hpp"

namespace perdure {
namespace {

class ValueWorker final : public Worker {
 public:
  explicit ValueWorker(const ValueWork& work) : work_(work) {}

  void start(Decision& decision, Task& task) override {
    auto value = work_.value.render(ShownScope(TaskScope::of_inputs(decision.run, task)));
    if (value) {
      task.attempt->output = *std::move(value);
    } else {
      fail_attempt(decision, task, permanent(in_key("value", value.error())));
    }
  }

  void on_reply(Decision&, Task&, StepNumber, std::variant<ModelReply, ToolReply>) override {}

 private:
  const ValueWork& work_;
};

}  // namespace

std::unique_ptr<Worker> make_worker(const ValueWork& work) { return std::make_unique<ValueWorker>(work); }

}  // namespace perdure
