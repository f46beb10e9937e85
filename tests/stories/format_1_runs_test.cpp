// What format 1 could record and this one never does, written here record by record.

#include <gtest/gtest.h>

#include "engine/commands/lifecycle.hpp"
#include "engine/commands/reopen.hpp"
#include "engine/dag/compile.hpp"

namespace perdure {
namespace {

class Format1Run {
 public:
  explicit Format1Run(const std::string& keys)
      : dag_(compile_dag("tasks: {t: {" + keys + "}}", "/d.yaml", "d.yaml").dag) {
    decision_.record(RunCreated{.dag = "d"});
    decision_.record(DefinitionAdopted{dag_});
    task().steps = std::make_unique<StepLog>();
  }

  Task& task() { return run_.task(1); }

  void fail_and_schedule_retry(ToolEffect effect, const char* type, const std::string& message) {
    const Failure failure{FailureClass::kTransient, type, message};
    decision_.record(task(), AttemptStarted{});
    decision_.record(task(), StepBegan{.path = StepPath::of_plain_task(),
                                       .name = "t",
                                       .fingerprint = {{"arguments", "0"}},
                                       .details = ToolStep{.effect = effect}});
    decision_.record(task(), StepFinished{.step = 1, .outcome = StepOutcome::kFailed, .failure = failure});
    decision_.record(task(), RetryScheduled{failure});
  }

  void clear() { reopen(decision_, *plan_reopen(run_, {.file = dag_})); }

  // The call that leaves, if any.
  const ToolCall* start() {
    decision_.record(task(), TaskQueued{});
    start_task(decision_, task());
    return decision_.effects.empty() ? nullptr : &std::get<ToolCall>(decision_.effects.back().action);
  }

 private:
  std::shared_ptr<const Dag> dag_;
  Run run_{"r"};
  Decision decision_{run_, Timestamp()};
};

TEST(Format1Runs, ASendThatMayHaveActedIsNotRetriedUnasked) {
  const auto is_resent = [](const std::string& keys, ToolEffect effect, const char* type,
                            const std::string& message) {
    Format1Run old(keys);
    old.fail_and_schedule_retry(effect, type, message);
    const bool is_sent = old.start() != nullptr;
    EXPECT_NE(old.task().has_open_interrupts(), is_sent);
    return is_sent;
  };
  const std::string post = "http: {url: 'http://shop.example', method: POST}";
  for (const std::string status : {"303", "409", "500", "504"})
    EXPECT_FALSE(is_resent(post, ToolEffect::kRead, errors::kHttpStatus, "POST /: status " + status));
  EXPECT_FALSE(is_resent(post, ToolEffect::kRead, errors::kTimeout, "POST /: timed out"));
  EXPECT_TRUE(is_resent(post, ToolEffect::kRead, errors::kHttpStatus, "POST /: status 429: status 500"));
  const std::string once = "command: [pay], effect: once";
  EXPECT_FALSE(is_resent(once, ToolEffect::kOnce, errors::kCommandFailed, "\"pay\" exited with code 1"));
  EXPECT_TRUE(is_resent(once, ToolEffect::kOnce, errors::kCommandFailed, "\"pay\" exited with code 199"));
}

TEST(Format1Runs, KeepTheirShellAndVariablesUntilTheyAreCleared) {
  for (const bool cleared : {false, true}) {
    Format1Run old("shell: 'false; echo fine'");
    if (cleared) old.clear();
    const ToolCall& call = *old.start();
    EXPECT_EQ(std::get<ProcessTarget>(call.target).is_script, cleared);
    EXPECT_EQ(call.inherits_as_task, !cleared);
  }
}

}  // namespace
}  // namespace perdure
