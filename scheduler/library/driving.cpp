#include "scheduler/library/driving.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/masked_text.hpp"
#include "engine/dag/compile.hpp"
#include "operators/wall_clock.hpp"
#include "scheduler/library/caught.hpp"
#include "scheduler/runtime/new_run.hpp"

namespace perdure {
namespace {

constexpr const char* kCallbackName = "callback";

// Drives one run, stretch by stretch, for as long as its callbacks can answer its questions.
class RunDriver {
 public:
  RunDriver(EmbeddedHost& host, const Program& program, std::string run_id, std::shared_ptr<const Dag> dag)
      : host_(host), program_(program), run_id_(std::move(run_id)), dag_(std::move(dag)) {}

  Result<SettledRun> start() {
    PERDURE_ASSIGN(RunHistory history, drive(StartCommand{.dag = dag_}));
    return go_on(std::move(history));
  }

  Result<SettledRun> answer(const Run& run, const v1::Decision& decision) {
    PERDURE_ASSIGN(RunHistory history, drive_with(run, decision));
    return go_on(std::move(history));
  }

  Result<SettledRun> retry() {
    PERDURE_ASSIGN(RunHistory history, drive(ReopenCommand{}));
    return go_on(std::move(history));
  }

  Result<SettledRun> undo(const Run& run) {
    PERDURE_ASSIGN(RunHistory history, drive(UndoCommand{{.stops_run = !run.ending}}));
    return go_on(std::move(history));
  }

  Result<SettledRun> go_on(RunHistory history) {
    if (!history.run->is_suspended_or_ended()) {
      PERDURE_ASSIGN(history, drive(ResumeCommand{}));
    }
    while (const std::optional<v1::Pending> question = question_for_callback(*history.run)) {
      PERDURE_TRY(ask_callback(history, *question));
    }
    PERDURE_ASSIGN(v1::RunResult result, result_of_run(history));
    for (v1::Pending& pending : result.pending) pending.reason += program_.mask().apply(asked_[pending.id]);
    return SettledRun{std::move(history), std::move(result)};
  }

  std::optional<v1::Pending> question_for_callback(const Run& run) const {
    if (run.ending) return std::nullopt;
    for (v1::Pending& pending : pending_of(run)) {
      if (pending.kind == v1::Pending::Kind::kApproval && !pending.is_of_undo &&
          !asked_.contains(pending.id) && approval_of(pending).kind == v1::Approval::Kind::kCallback) {
        return std::move(pending);
      }
    }
    return std::nullopt;
  }

 private:
  const v1::Approval& approval_of(const v1::Pending& call) const {
    return program_.parts().tools.at(call.name)->approval;
  }

  Result<RunHistory> drive(CommandAction action) {
    PERDURE_ASSIGN(const std::uint64_t last, host_.drive({&program_, run_id_, dag_, std::move(action)}));
    return read_history(host_.store(), run_id_, last);
  }

  Result<RunHistory> drive_with(const Run& run, const v1::Decision& decision) {
    PERDURE_ASSIGN(InterruptAnswer answer, answer_for(run, decision));
    return drive(AnswerCommand{std::move(answer)});
  }

  // A callback that fails leaves its question to a person. An error would lose what a run with no store has
  // done.
  Result<void> ask_callback(RunHistory& history, const v1::Pending& question) {
    std::string& remark = asked_[question.id];
    const auto returned = caught([&] { return approval_of(question).callback(question); });
    if (!returned) remark = ", and its callback did not decide: " + returned.error().message;
    if (!returned || !*returned) return {};
    v1::Decision decision = (*returned)->on(question.id);
    if (decision.by.empty()) decision.by = kCallbackName;
    Result<RunHistory> next = drive_with(*history.run, decision);
    if (!next && next.error().type != errors::kStore) {
      remark = ", and its callback's decision was refused: " + next.error().message;
      next = drive(ResumeCommand{});  // Someone else may have answered meanwhile.
    }
    PERDURE_ASSIGN(history, std::move(next));
    return {};
  }

  EmbeddedHost& host_;
  const Program& program_;
  std::string run_id_;
  std::shared_ptr<const Dag> dag_;
  ByName<std::string> asked_;  // The questions that a callback has had, with what to add to their reasons.
};

// A decision that is sent twice must not answer the question that came after its own.
Result<void> check_aim(const Run& run, const v1::Decision& decision) {
  const bool was_answered = std::ranges::any_of(run.interrupts, [](const Interrupt& earlier) {
    return earlier.closing && earlier.closing->by != kCallbackName;
  });
  if (!decision.id.empty() || !was_answered || run.open_interrupts == 0) return {};
  return Error{errors::kUsage,
               fmt::format("run {} has had other questions, so the decision needs an id, as in "
                           "Decision::approve().on(id): {}",
                           run.id, open_questions_of(run))};
}

Result<void> check_same_input(const Run& run, const DagSource& given) {
  constexpr std::size_t kShownBytes = 500;
  const Items expected = input_of(run.definitions.back().dag->source);
  const Items received = input_of(given);
  // Format 1 stored bare stars for a secret.
  const auto bare = [](const Items& items) { return with_bare_markers(to_json(json_of_items(items))); };
  if (expected == received || bare(expected) == bare(received)) return {};
  const auto [one, other] = std::ranges::mismatch(expected, received);
  return Error{
      errors::kConflict,
      fmt::format("run {} already exists with another input: from items[{}] on, expected {}, received "
                  "{}. Use another run id",
                  run.id, one - expected.begin(),
                  abbreviate(to_json(json_of_items({one, expected.end()})), kShownBytes),
                  abbreviate(to_json(json_of_items({other, received.end()})), kShownBytes))};
}

}  // namespace

Result<SettledRun> start_agent(EmbeddedHost& host, const v1::Agent& agent, const Items& input,
                               std::string run_id) {
  PERDURE_ASSIGN(const Program program, Program::of(agent, *host.read_environment()));
  PERDURE_ASSIGN(const DagSource source, program.source_for(input));
  if (run_id.empty()) run_id = make_run_id(agent.name, wall_clock_now());
  Result<RunHistory> known = read_history(host.store(), run_id);
  if (known) {
    PERDURE_ASSIGN(auto dag, program.bind(known->task().dag(), run_id));
    PERDURE_TRY(check_same_input(*known->run, source));
    return RunDriver(host, program, run_id, std::move(dag)).go_on(*std::move(known));
  }
  if (known.error().type != errors::kNotFound) return known.error();
  PERDURE_ASSIGN(const auto stored, restore_dag(source));
  PERDURE_ASSIGN(auto dag, program.bind(*stored, run_id));
  return RunDriver(host, program, run_id, std::move(dag)).start();
}

Result<SettledRun> resume_agent(EmbeddedHost& host, const v1::Agent& agent, const std::string& run_id,
                                const std::optional<v1::Decision>& decision) {
  PERDURE_ASSIGN(const Program program, Program::of(agent, *host.read_environment()));
  PERDURE_ASSIGN(RunHistory history, read_history(host.store(), run_id));
  const Run& run = *history.run;
  PERDURE_ASSIGN(auto dag, program.bind(history.task().dag(), run_id));
  RunDriver driver(host, program, run_id, std::move(dag));
  if (decision && !run.ending) {
    PERDURE_TRY(check_aim(run, *decision));
    return driver.answer(run, *decision);
  }
  if (run.state() == RunState::kWaiting && !driver.question_for_callback(run)) {
    return Error{errors::kUsage, fmt::format("run {} is paused, and goes on only with a decision on {}",
                                             run_id, open_questions_of(run))};
  }
  return driver.go_on(std::move(history));
}

Result<SettledRun> retry_agent(EmbeddedHost& host, const v1::Agent& agent, const std::string& run_id) {
  PERDURE_ASSIGN(const Program program, Program::of(agent, *host.read_environment()));
  PERDURE_ASSIGN(RunHistory history, read_history(host.store(), run_id));
  PERDURE_ASSIGN(auto dag, program.bind(history.task().dag(), run_id));
  RunDriver driver(host, program, run_id, std::move(dag));
  const bool has_failed = history.run->ending && history.task().state() != TaskState::kSuccess;
  return has_failed ? driver.retry() : driver.go_on(std::move(history));
}

Result<SettledRun> undo_agent(EmbeddedHost& host, const v1::Agent& agent, const std::string& run_id) {
  PERDURE_ASSIGN(const Program program, Program::of(agent, *host.read_environment()));
  PERDURE_ASSIGN(RunHistory history, read_history(host.store(), run_id));
  PERDURE_ASSIGN(auto dag, program.bind(history.task().dag(), run_id));
  RunDriver driver(host, program, run_id, std::move(dag));
  return history.run->is_being_undone() ? driver.go_on(std::move(history)) : driver.undo(*history.run);
}

}  // namespace perdure
