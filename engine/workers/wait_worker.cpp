#include "engine/calls/render_wait.hpp"
#include "engine/replay/fingerprint.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/state/task_scope.hpp"
#include "engine/workers/work.hpp"
#include "engine/workers/workers.hpp"

namespace perdure {
namespace {

// A `sleep`, `wait_for`, `ask` or `dag` task: one step, named after the task. Its attempt pauses at once, and
// the next one replays the result.
class WaitWorker final : public Worker {
 public:
  explicit WaitWorker(const WaitWork& work) : work_(work) {}

  void start(Decision& decision, Task& task) override {
    std::optional<WaitTarget> wait = render_tasks_wait(decision, task, work_.wait);
    if (!wait) return;
    if (!wait->timeout && wait->as<SleepWait>() == nullptr) wait->timeout = task.def->timeout;
    Json shown = show(*wait);
    StepRequest request{{.path = StepPath::of_plain_task(),
                         .name = task.def->id,
                         .fingerprint = fingerprint_of_arguments(shown)}};
    request.destination = [digest = request.step.fingerprint.front().digest] { return digest; };
    auto& step = request.step.details.emplace<ToolStep>();
    step.given.emplace(std::move(shown));
    make_waiting(request, *std::move(wait));
    const Admission admission = begin_plain_task(decision, task, request);
    if (admission.verdict == Admit::kReplay)
      task.attempt->output.emplace(
          *parse_json(task.steps->step(admission.step).end.result->content.text(), Limits::kStoredNesting));
  }

  void on_reply(Decision&, Task&, StepNumber, std::variant<ModelReply, ToolReply>) override {}

 private:
  const WaitWork& work_;
};

}  // namespace

std::unique_ptr<Worker> make_worker(const WaitWork& work) { return std::make_unique<WaitWorker>(work); }

}  // namespace perdure
