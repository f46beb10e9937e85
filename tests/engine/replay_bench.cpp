#include "tests/engine/replay_bench.hpp"

#include <algorithm>
#include <sstream>

#include "engine/replay/approval.hpp"
#include "engine/replay/fingerprint.hpp"
#include "engine/replay/withdrawals.hpp"
#include "tests/engine/dag_files.hpp"

namespace perdure {
namespace {

Json order_arguments(int order) { return JsonObject{{"order", order}}; }

std::shared_ptr<const ToolResult> bench_result(std::string text, bool is_error = false) {
  return std::make_shared<const ToolResult>(ToolResult{std::move(text), is_error});
}

}  // namespace

StepPath path_at(std::string_view text) {
  std::vector<std::uint32_t> numbers;
  std::istringstream parts{std::string(text)};
  for (std::string part; std::getline(parts, part, '.');)
    numbers.push_back(static_cast<std::uint32_t>(std::stoul(part)));
  return StepPath(std::move(numbers));
}

ReplayBench::ReplayBench() {
  decision.record(RunCreated{.dag = "d"});
  decision.record(DefinitionAdopted{std::make_shared<const Dag>(valid_dag(R"(
models: {main: {api: openai-chat, name: m}}
tools:
  pay: {description: Pays., command: [pay], effect: once}
  mail: {description: Mails., command: [mail], effect: once}
agents: {clerk: {model: main, instructions: Work., tools: [pay, mail]}}
tasks: {t: {agent: clerk, prompt: Go., on_interrupt: wait}}
)"))});
  run.keys = this;
  task().steps = std::make_unique<StepLog>();
  restart();
}

std::string ReplayBench::ask_model(std::string_view turn, std::string_view history,
                                   const std::vector<BenchCall>& calls) {
  std::string word = begin_one({{.path = path_at(turn),
                                 .agent = "clerk",
                                 .name = "main",
                                 .fingerprint = {{"history", std::string(history)}},
                                 .details = ModelStep()}});
  if (word != "go") return word;
  Answer given;
  for (const BenchCall& call : calls)
    given.calls.push_back({"id", call.tool, to_json(order_arguments(call.order))});
  finish_step(decision, task(), {task().attempts},
              {.step = log().steps().back().number,
               .outcome = StepOutcome::kSucceeded,
               .answer = std::make_shared<const Answer>(std::move(given))});
  return word;
}

StepRequest ReplayBench::request_for(const StepPath& path, const BenchCall& call) {
  struct Planned {
    StepRequest request;
  };
  const auto plan = [&](const ToolResult* /*edit*/) {
    StepRequest request{
        .step = {.path = path,
                 .agent = "clerk",
                 .name = call.tool,
                 .fingerprint = fingerprint_of_arguments(order_arguments(call.order)),
                 .details = ToolStep{.effect = call.effect, .endpoint = call.command, .key = call.key}},
        .destination = [command = call.command] { return command; },
        .may_repeat = call.may_repeat,
        .parallel = call.parallel};
    if (call.needs_approval) request.needs_approval = "always";
    return Planned{std::move(request)};
  };
  return plan_as_approved(decision, task(), plan).request;
}

std::string ReplayBench::begin(std::string_view turn, const std::vector<BenchCall>& calls) {
  const StepPath answer_path = path_at(turn);
  if (log().current(answer_path, StepKind::kModel) == nullptr) ask_model(turn, "the same", calls);
  std::vector<StepRequest> requests;
  requests.reserve(calls.size());
  std::uint32_t position = 0;
  for (const BenchCall& call : calls) requests.push_back(request_for(answer_path.call(++position), call));
  std::string words;
  position = 0;
  for (const Admission& admission : begin_steps(decision, task(), {task().attempts}, requests))
    words.append(words.empty() ? "" : " ").append(word_for(answer_path.call(++position), admission));
  return words;
}

std::string ReplayBench::begin_one(StepRequest request) {
  const StepPath path = request.step.path;
  return word_for(path, begin_steps(decision, task(), {task().attempts}, {&request, 1}).front());
}

std::string ReplayBench::word_for(const StepPath& path, const Admission& admission) {
  switch (admission.verdict) {
    case Admit::kGo: {
      const LedgerEntry* entry = log().ledger().find(log().step(admission.step).entry());
      return entry != nullptr && entry->in_doubt ? "resend" : "go";
    }
    case Admit::kReplay: {
      const StepBegan& step = log().step(admission.step).began;
      if (step.kind() == StepKind::kApproval) return "rejected";
      if (step.withheld()) return "dropped";
      return step.reused() ? "reuse" : "replay";
    }
    case Admit::kAwaitPerson:
      if (is_being_asked(run, task(), path)) return "ask";
      return run.interrupts.back().request.kind == InterruptKind::kOutcomeUnknown ? "resolve" : "blocked";
    case Admit::kAwaitEvent: return "wait";
    case Admit::kAwaitKey: return "key";
    case Admit::kAwaitTurn: return "turn";
    case Admit::kLater: return "later";
    case Admit::kStopping: break;
  }
  return "stop";
}

const Step& ReplayBench::end(std::string_view call, Delivery delivery) {
  const Step& step = *log().current(path_at(call), StepKind::kTool);
  StepFinished reported{
      .step = step.number, .outcome = StepOutcome::kSucceeded, .result = bench_result("done")};
  std::optional<KeptError> kept;
  if (delivery != Delivery::kSucceeded) {
    reported =
        end_of_failed_call(step, delivery, false, {FailureClass::kTransient, errors::kToolFailed, "no"});
    if (agent_keeps_error(task(), reported, delivery, OnError::kTellModel))
      kept = KeptError{bench_result("no", true)};
  }
  finish_step(decision, task(), {task().attempts}, std::move(reported), std::move(kept));
  return step;
}

void ReplayBench::approve(std::string_view call, std::optional<int> edited_order) {
  StepFinished approved{.outcome = StepOutcome::kSucceeded};
  if (edited_order) {
    approved.result = bench_result(to_json(order_arguments(*edited_order)));
    approved.destination =
        log().current(path_at(call), StepKind::kApproval)->began.as<ApprovalStep>()->destination;
  }
  answer(call, std::move(approved), Resolution::kApproved);
}

void ReplayBench::reject(std::string_view call) {
  answer(call, {.outcome = StepOutcome::kErrored, .result = bench_result("rejected", true)},
         Resolution::kRejected);
}

void ReplayBench::answer(std::string_view call, StepFinished end, Resolution resolution) {
  end.step = log().current(path_at(call), StepKind::kApproval)->number;
  const auto interrupt = std::ranges::find_if(
      run.interrupts, [&](const Interrupt& each) { return each.request.step == end.step; });
  decision.record(task(), std::move(end));
  decision.record(task(), InterruptClosed{interrupt->number, resolution});
}

void ReplayBench::restart() {
  task().attempt.reset();
  finish_lost_calls(decision, task(), {FailureClass::kTransient, errors::kWorkerLost, "the engine died"});
  decision.record(task(), AttemptStarted{});
  task().attempt = std::make_unique<Attempt>();
}

void ReplayBench::clear() {
  restart();
  clear_steps(decision, task(), 1);
}

Result<std::vector<KeyedCall>> ReplayBench::calls_with_key(const Run& /*run*/, const Task& asking,
                                                           const CallIdentity& call) {
  std::vector<KeyedCall> calls = calls_of_other_runs;
  for (KeyedCall& own : keyed_calls_in(*asking.steps, {run.id, asking.number, asking.id}, call, true))
    calls.push_back(std::move(own));
  return calls;
}

}  // namespace perdure
