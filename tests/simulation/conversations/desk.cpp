#include "tests/simulation/conversations/desk.hpp"

#include <algorithm>

#include "engine/base/digest.hpp"
#include "engine/calls/render.hpp"
#include "engine/replay/limits.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;

std::string whole_text(const Transcript& request) {
  std::string text = request.prompt.text();
  for (const Turn& turn : request.turns) {
    text += turn.answer->text;
    for (const RequestedCall& call : turn.answer->calls) text += call.arguments;
    for (const auto& result : turn.results) text += result->content.text();
    text += turn.follow_up.text();
  }
  return text;
}

bool has_text(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool has_record(const Append& append, std::string_view type) {
  return std::ranges::any_of(append.records, [&](const StoredRecord& record) {
    return record.content && record.content->bytes.starts_with(fmt::format(R"({{"type":"{}")", type));
  });
}

}  // namespace

bool waits_for_budget(const Json& task) {
  return json_text(task, "state") == "up_for_retry" &&
         json_text(task.at("error"), "type") == errors::kBudgetSpent;
}

void Desk::on_commit(const std::vector<Write>& writes) {
  const auto is_of_state = [](const StoredRecord& record) {
    return record.envelope.channel == Channel::kState;
  };
  for (const Write& write : writes) {
    const auto* append = std::get_if<Append>(&write);
    if (append == nullptr || std::ranges::none_of(append->records, is_of_state)) continue;
    DeskRun& run = runs[append->run_id];
    run.status = onlooker_.get("runs/" + append->run_id);
    if (run.status.is_null()) return;
    const std::string_view dag = json_text(run.status, "dag");
    if (dags_.has_sessions.find(dag)->second)
      run.session = fmt::format("{}/{}", dag, json_text(run.status.at("params"), "customer"));
    run.grants += has_record(*append, "session_granted") ? 1 : 0;
    for (const Json& shown : run.status.at("tasks").as_array()) {
      DeskTask& task = run.tasks[std::string(json_text(shown, "id"))];
      task.state = json_text(shown, "state");
      if (!shown.at("ended_at").is_null() || has_record(*append, "task_reopened")) task.is_in_turn = false;
      if (has_text(json_text(shown, "reason"), "session")) chronicle_.count("a task queued for its session");
      if (waits_for_budget(shown)) chronicle_.count("a task that waits for its budget");
      if (json_text(shown.at("error"), "type") == errors::kBudgetSpent) chronicle_.count("a spent budget");
      chronicle_.tell("store     {}/{}: {} {} {}", append->run_id, json_text(shown, "id"), task.state,
                      json_text(shown, "reason"), json_text(shown.at("error"), "message"));
    }
  }
}

std::string Desk::scope_of(const std::string& run_id, const std::string& task) const {
  const std::string& session = runs.at(run_id).session;
  return session.empty() ? run_id + '/' + task : session;
}

ModelReply Desk::answer(const Transcript& request) {
  const std::string run_id(json_text(request.settings, "user"));
  const std::string text = whole_text(request);
  chronicle_.tell("model  <- {}/{:.9}, turn {}, {} bytes", run_id, request.instructions,
                  request.own_turns() + 1, text.size());
  if (!request.asks_for_summary) {
    check_session(run_id, request.instructions, request, text);
    check_memory(run_id, request.instructions, text);
  }
  if (text.size() > window_bytes) {
    chronicle_.count("a request over the window");
    return {permanent({errors::kModelContext, "too long"})};
  }
  if (dice_.percent(faults))
    return {Failure{FailureClass::kTransient, errors::kModelRateLimit, "overloaded"}};
  const Usage usage{
      .model_calls = 1, .input_tokens = text.size() / 4, .output_tokens = dice_.one_of({10U, 50U, 50U})};
  bill(run_id, request, usage);
  if (dice_.percent(faults)) {
    chronicle_.count("an answer that was billed and lost");
    return {.outcome = Failure{FailureClass::kTransient, errors::kWorkerLost, "it broke off"},
            .is_uncounted = true};
  }
  return {request.asks_for_summary ? summary(run_id, request) : next_turn(run_id, request), usage};
}

void Desk::check_session(const std::string& run_id, const std::string& task, const Transcript& request,
                         const std::string& text) {
  runs.at(run_id).tasks.at(task).is_in_turn = true;
  const std::string scope = scope_of(run_id, task);
  for (const auto& [id, run] : runs) {
    for (const auto& [name, other] : run.tasks) {
      if (id == run_id && name == task) continue;
      const bool is_shown = has_text(text, fmt::format("<{}/{}>", id, name));
      const bool is_shared = scope_of(id, name) == scope;
      const bool is_due = is_shared && other.state == "success" && request.summarized_turns == 0;
      if (is_shown)
        chronicle_.count(other.state == "success" ? "a turn after another"
                                                  : "a turn after an unfinished one");
      if ((is_shared && other.is_in_turn) || (is_shown && !is_shared) || (is_due && !is_shown)) {
        chronicle_.violate(Guarantee::kSession, "{}/{} asks, {} {}/{}, which is {}", run_id, task,
                           is_shown ? "shown" : "not shown", id, name, other.state);
      }
    }
  }
  if (request.summarized_turns > 0 && request.session_turns > 0) chronicle_.count("a summary in a session");
}

void Desk::check_memory(const std::string& run_id, const std::string& task, const std::string& text) {
  for (const auto& [order, payer] : paid_[scope_of(run_id, task)]) {
    // A task that starts anew has its ledger for its own calls.
    if (runs.at(run_id).is_reopened && payer == fmt::format("{}/{}", run_id, task)) continue;
    if (!has_text(text, fmt::format(R"({{"order":"{}"}})", order)))
      chronicle_.violate(Guarantee::kMemory, "{}/{} is not told that order {} was paid", run_id, task, order);
  }
  for (std::size_t at = text.find("<message "); at != std::string::npos; at = text.find("<message ", at + 1))
    runs.at(run_id).tasks.at(task).heard.insert(text.substr(at, text.find('>', at) + 1 - at));
}

void Desk::check_is_unrecorded(const std::string& run_id, const std::string& task, std::string_view tag) {
  const Json journal = onlooker_.journal(run_id + '/' + task);
  for (const Json& step : journal.at("steps").as_array()) {
    if (runs.at(run_id).is_reopened && json_text(step, "status") == "superseded") continue;
    if (json_text(step, "text").starts_with(tag))
      chronicle_.violate(Guarantee::kReplay, "{} is recorded, and is asked for again", tag);
  }
}

Answer Desk::next_turn(const std::string& run_id, const Transcript& request) {
  const std::string tag =
      fmt::format("[turn {} of {} {}]", request.own_turns() + 1, run_id, request.instructions);
  check_is_unrecorded(run_id, request.instructions, tag);
  Answer answer{tag + std::string(dice_.one_of({0U, 300U, 1200U}), 'w')};
  for (unsigned calls = dice_.percent(75) ? dice_.between(1, 2) : 0; calls > 0; --calls) {
    const bool pays = dice_.percent(30);
    answer.calls.push_back({fmt::format("c{}", calls), pays ? "pay" : "look",
                            pays ? fmt::format(R"({{"order":"{}"}})", dice_.below(6)) : "{}"});
  }
  return answer;
}

// A task that has had to queue again may go on from other turns, and so need another.
Answer Desk::summary(const std::string& run_id, const Transcript& request) {
  const DeskRun& run = runs.at(run_id);
  const std::string tag =
      fmt::format("[summary {:.12} after {} grants]", to_hex(sha256({request.prompt.text()})), run.grants);
  if (run.tasks.size() == 1) check_is_unrecorded(run_id, "a", tag);
  chronicle_.count("a summary");
  return {tag};
}

void Desk::bill(const std::string& run_id, const Transcript& request, const Usage& usage) {
  const Json& status = runs.at(run_id).status;
  const std::string own =
      fmt::format("{} {}", json_text(status, "dag"), json_text(status.at("params"), "customer"));
  for (const auto& [budget, limit] : {std::pair(own, dags_.own_cost), {"all", dags_.shared_cost}}) {
    Money& sum = billed_[fmt::format("{} {:.13}", budget, format_timestamp(chronicle_.clock->now()))];
    sum += priced(usage, *request.model).cost;
    if (amount_of(sum) > limit)
      chronicle_.violate(Guarantee::kBudget, "{} has been billed {} of {}", budget, amount_of(sum), limit);
  }
}

// People approve no repeat here.
ToolReply Desk::receive(const ToolCall& call) {
  const std::vector<Pieces>& words = std::get<ProcessTarget>(call.target).argv;
  if (words.size() == 1) return {Delivery::kSucceeded, std::string(dice_.one_of({10U, 1500U, 5000U}), 'r')};
  const std::string order = show(words[1]);
  chronicle_.tell("tool   <- pay {} from {}/{}", order, call.run_id, call.task_id);
  const Failure failure{FailureClass::kTransient, errors::kCommandFailed, "it went wrong"};
  if (dice_.percent(faults)) return {Delivery::kRefused, "", failure};
  keys_.insert(call.idempotency_key);
  if (!paid_[scope_of(call.run_id, call.task_id)].emplace(order, call.run_id + '/' + call.task_id).second)
    chronicle_.violate(Guarantee::kOnce, "{}/{} pays order {} again", call.run_id, call.task_id, order);
  return dice_.percent(faults) ? ToolReply{Delivery::kUnknown, "", failure}
                               : ToolReply{Delivery::kSucceeded, "paid"};
}

Operators::CallId DeskOperators::ask(ModelCall call, std::function<void(ModelReply)> done) {
  const ModelReply reply = desk_.answer(*call.transcript);
  return start(dice_.up_to(dice_.one_of<Duration>({50ms, 2s})), [reply, done = std::move(done)](bool killed) {
    done(killed ? ModelReply{.outcome = cut_off(), .is_uncounted = true} : reply);
  });
}

Operators::CallId DeskOperators::call(ToolCall call, LogSink /*log*/, std::function<void(ToolReply)> done) {
  const ToolReply reply = desk_.receive(call);
  return start(dice_.up_to(dice_.one_of<Duration>({50ms, 2s})), [reply, done = std::move(done)](bool killed) {
    done(killed ? ToolReply{Delivery::kUnknown, "", cut_off()} : reply);
  });
}

}  // namespace perdure
