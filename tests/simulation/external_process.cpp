#include "tests/simulation/external_process.hpp"

#include <fmt/core.h>

#include <chrono>
#include <utility>

#include "engine/calls/render.hpp"
#include "tests/simulation/deeds.hpp"
#include "tests/stories/step_connection.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;

std::string route_of_step(const Json& go, std::string_view action) {
  return fmt::format("/{}/{}", to_json(go.at("step")), action);
}

ToolReply exit_code_1() {
  return {Delivery::kErrored, "", {FailureClass::kTransient, errors::kCommandFailed, "exit code 1"}};
}

JsonObject error_ending(std::string_view error, Json saw) {
  JsonObject ending{{"outcome", "errored"}, {"error", error}};
  ending["result"] = to_json(JsonObject{{"error", error}, {"message", "the tool raised an error"}});
  ending["saw"].emplace_array().push_back(std::move(saw));
  return ending;
}

// The process says what it saw, and leaves it to the engine what that proves.
JsonObject ending_of(const ToolReply& reply, const ErrorReply* error) {
  if (error != nullptr) return error_ending("tool_failed", error->saw);
  if (reply.delivery == Delivery::kSucceeded) return {{"outcome", "succeeded"}, {"result", reply.output}};
  return error_ending("tool_failed",
                      JsonObject{{"connection", reply.delivery == Delivery::kNotSent ? "refused" : "lost"}});
}

// Its `result` is what the program needs to rebuild the answer.
JsonObject ending_of(const ModelReply& reply) {
  const auto* answer = std::get_if<Answer>(&reply.outcome);
  if (answer == nullptr) return {{"outcome", "failed"}, {"error", std::get<Failure>(reply.outcome).message}};
  JsonObject ending{{"outcome", "succeeded"}, {"text", answer->text}};
  JsonArray& calls = ending["calls"].emplace_array();
  for (const RequestedCall& call : answer->calls)
    calls.emplace_back(JsonObject{{"tool", call.name}, {"arguments", call.arguments}});
  const std::string result = to_json(ending);
  ending["result"] = result;
  return ending;
}

}  // namespace

ExternalProcess::ExternalProcess(EventLoop& loop, Stage& shared, UnreliableWorld& world,
                                 RequestHandler& endpoint, const ToolCall& call,
                                 std::function<void(ToolReply)> done)
    : stage(shared),
      code(shared.evidence.file()),
      task(fmt::format("{}/{}", call.run_id, call.task_id)),
      loop_(loop),
      world_(world),
      endpoint_(endpoint),
      token_(call.access->token),
      revision_(revision_of(*call.dag)),
      done_(std::move(done)) {
  stage.evidence.tick();
  stage.chronicle.tell("process   {} starts, revision {}, code of revision {}", task, revision_,
                       code.revision);
  if (code.revision != revision_) stage.chronicle.count("external: a program that changed without a clear");
  stage.checker.promises.on_activity(task, revision_);
  if (stage.dice.percent(2 * stage.climate.tool_faults)) requests_until_mishap_ = stage.dice.between(1, 12);
  const TaskPlan& plan = *code.task(call.task_id);
  program_ = plan.agent ? make_agent_program(*this, code.agents[*plan.agent],
                                             show(std::get<ProcessTarget>(call.target).input))
                        : make_script_program(*this, plan);
  program_->start();
}

void ExternalProcess::after_pause(std::function<void()> job) {
  Dice& dice = stage.dice;
  const Duration pause = dice.up_to(dice.one_of<Duration>({0ms, 0ms, 3ms, 200ms}));
  loop_.at(std::max(loop_.now(), hangs_until_) + pause, [this, job = std::move(job)] {
    if (!has_ended_) job();
  });
}

void ExternalProcess::post(const std::string& route, const JsonObject& body, OnReply on_reply) {
  Dice& dice = stage.dice;
  if (requests_until_mishap_ > 0 && --requests_until_mishap_ == 0) {
    if (dice.percent(30)) {
      stage.chronicle.count("external: a process that hung");
      hangs_until_ = loop_.now() + dice.up_to(3min);
    } else {
      loop_.at(loop_.now() + dice.up_to(dice.one_of<Duration>({0ms, 5ms, 300ms})), [this] { kill(); });
    }
  }
  std::string text = to_json(body);
  stage.chronicle.tell("steps  <- {} {} {}", task, route, text);
  ++unanswered_;
  const auto take_reply = [this, route, on_reply = std::move(on_reply)](int status, const Json& reply) {
    --unanswered_;
    if (stage.chronicle.is_traced()) stage.chronicle.tell("steps  -> {} {} {}", task, route, to_json(reply));
    if (status != 200) {
      stage.chronicle.violate(Guarantee::kEnding, "the process of {} was refused: {}", task, to_json(reply));
      return;
    }
    // To `ask`, a `wait` without an error only says that some of the calls will have to.
    if (json_text(reply, "verdict") == "wait" && (route != "/ask" || !reply.at("error").is_null())) {
      was_told_to_stop_ = true;
      stage.chronicle.count(reply.at("error").is_null() ? "external: a process told to wait"
                                                        : "external: a process told to fail");
    }
    on_reply(reply);
  };
  StepConnection::post(endpoint_, token_, "api/v1/steps" + route, std::move(text), take_reply);
}

void ExternalProcess::request(std::string route, JsonObject body, OnReply on_reply) {
  after_pause([this, route = std::move(route), body = std::move(body), on_reply = std::move(on_reply)] {
    post(route, body, on_reply);
  });
}

void ExternalProcess::request_patiently(std::string route, JsonObject body, OnReply on_reply) {
  if (stage.dice.percent(30)) return request(std::move(route), std::move(body), std::move(on_reply));
  JsonObject patient = body;
  patient["patient"] = true;
  request(route, std::move(patient),
          [this, route, body = std::move(body), on_reply = std::move(on_reply)](const Json& reply) {
            if (json_text(reply, "verdict") != "later") return on_reply(reply);
            stage.chronicle.count("external: a patient call put off");
            request_patiently(route, body, on_reply);
          });
}

void ExternalProcess::finish(const Json& go, JsonObject ending, OnReply on_reply) {
  request(route_of_step(go, "finish"), std::move(ending), std::move(on_reply));
}

void ExternalProcess::call_tool(const ToolPlan& tool, JsonObject intent,
                                std::function<void()> on_first_verdict, OnReply on_end) {
  ToolUse step{tool, intent.at("arguments"), !intent.contains("parent"), std::move(on_end)};
  request_patiently("", std::move(intent),
                    [this, step = std::move(step), heard = std::move(on_first_verdict)](const Json& reply) {
                      if (json_text(reply, "outcome") == "succeeded")
                        stage.chronicle.count("external: a call replayed");
                      follow(step, reply);
                      heard();
                    });
}

void ExternalProcess::follow(const ToolUse& step, const Json& reply) {
  if (json_text(reply, "verdict") != "go") return step.on_end(reply);
  stage.checker.promises.on_activity(task, revision_);
  last_finish_ = route_of_step(reply, "finish");
  const Json* edited = json_member(reply, "arguments");
  const Json& arguments = edited != nullptr ? *edited : step.arguments;
  if (edited != nullptr) stage.chronicle.count("external: a call with edited arguments");
  const Json* amount = json_member(arguments, "amount");
  if (amount == nullptr || amount->is_number()) return act(step, reply, arguments);
  finish(reply, error_ending("invalid_arguments", JsonObject{{"no_effect", true}}),
         [this, step](const Json& next) { follow(step, next); });
}

// The step is finished in the job in which its reply arrives, so the engine has heard what the evidence says.
void ExternalProcess::act(const ToolUse& step, const Json& go, const Json& arguments) {
  const ToolPlan& tool = step.tool;
  Sending call{.task = task,
               .revision = code.revision,
               .program = tool.program,
               .arguments = canonical_json(arguments),
               .effect = tool.effect,
               .idempotency_key = std::string(json_text(go, "idempotency_key")),
               .subject = tool.keyed ? canonical_json(arguments.at("order")) : ""};
  Transport transport{tool.protocol, tool.has_short_timeout ? 5s : 5min};
  if (const Json* delay = json_member(go, "delay_seconds")) {
    stage.chronicle.count("external: a resend");
    transport.delay =
        std::chrono::duration_cast<Duration>(std::chrono::duration<double>(delay->to_number<double>()));
  }
  stage.chronicle.count(step.is_in_script ? "external: a script's call" : "external: a model's call");
  // As `perdure step` does, which can die while its script goes on.
  std::shared_ptr<StepConnection> hold;
  if (step.is_in_script && stage.dice.percent(50))
    hold = StepConnection::post(endpoint_, token_, "api/v1/steps" + route_of_step(go, "hold"), "", {});
  const auto report = [this, step, hold, route = last_finish_](const ToolReply& reply,
                                                               const ErrorReply* error) {
    if (has_ended_) return;
    if (hold && error == nullptr && reply.delivery == Delivery::kUnknown) {
      stage.chronicle.count("external: a held step lost");
      hold->hang_up();
      return step.on_end(JsonObject());
    }
    post(route, ending_of(reply, error), [this, step](const Json& next) { follow(step, next); });
  };
  calls_.insert(world_.send(std::move(call), transport, report));
}

void ExternalProcess::ask_model(const Transcript& transcript, JsonObject intent, OnReply on_end) {
  request("", std::move(intent), [this, &transcript, on_end = std::move(on_end)](const Json& go) {
    if (json_text(go, "outcome") == "succeeded") stage.chronicle.count("external: an answer replayed");
    if (json_text(go, "verdict") != "go") return on_end(go);
    stage.checker.promises.on_activity(task, revision_);
    last_finish_ = route_of_step(go, "finish");
    calls_.insert(world_.ask_model(transcript, code.revision,
                                   [this, on_end, route = last_finish_](const ModelReply& reply) {
                                     if (!has_ended_) post(route, ending_of(reply), on_end);
                                   }));
  });
}

void ExternalProcess::exit(std::optional<std::string> output) {
  after_pause([this, output = std::move(output)] {
    if (output) return end({Delivery::kSucceeded, *output});
    const unsigned manner = was_told_to_stop_ ? stage.dice.below(10) : 0;
    if (manner < 6) return end(exit_code_1());
    if (manner < 8) return ignore_stop();
    stage.chronicle.count("external: a stopped process that exits with 0");
    end({Delivery::kSucceeded, "gave up"});
  });
}

// It goes on to a step that it has never taken, and then lingers for longer than the grace period.
void ExternalProcess::ignore_stop() {
  stage.chronicle.count("external: a process that ignores a stop");
  const JsonObject intent{{"name", fmt::format("next{}", stage.evidence.tick())}, {"effect", "read"}};
  post("", intent, [this](const Json& reply) {
    if (json_text(reply, "verdict") != "wait")
      stage.chronicle.violate(Guarantee::kInterrupt, "{} was told to stop, and then given a new step", task);
    loop_.at(loop_.now() + 2min, [this] {
      if (!has_ended_)
        stage.chronicle.violate(Guarantee::kEnding, "{} ignored a stop, and has not been killed", task);
    });
  });
}

void ExternalProcess::kill() {
  if (has_ended_) return;
  stage.chronicle.count("external: a process killed");
  end({Delivery::kUnknown, "", killed_failure()});
}

void ExternalProcess::end(ToolReply reply) {
  has_ended_ = true;
  stage.chronicle.tell("process   {} ends: {}", task,
                       reply.delivery == Delivery::kSucceeded ? reply.output : reply.failure.message);
  for (const Operators::CallId call : calls_) world_.cut_off(call);
  if (unanswered_ > 0) {
    stage.chronicle.count("external: a verdict that never arrived");
    stage.evidence.note_cutoff();
  }
  if (reply.output == kScriptOutput) stage.evidence.finished_scripts.insert(task);
  if (!last_finish_.empty() && stage.dice.percent(25)) {
    loop_.at(loop_.now() + stage.dice.up_to(stage.dice.one_of<Duration>({0ms, 2s, 30s})), [this] {
      use_stale_token(last_finish_, R"({"outcome": "not_sent"})");
      use_stale_token("", R"({"name": "late"})");
    });
  }
  done_(std::move(reply));
}

void ExternalProcess::use_stale_token(const std::string& route, const std::string& body) {
  const auto status = std::make_shared<int>(0);
  StepConnection::post(endpoint_, token_, "api/v1/steps" + route, body,
                       [status](int answered, const Json& /*reply*/) { *status = answered; });
  stage.chronicle.count("external: a request with a stale token");
  if (*status != 401)
    stage.chronicle.violate(Guarantee::kStop, "a process of {} had ended, and its token was taken", task);
}

JsonObject tool_intent(const ToolPlan& tool, const Json& arguments) {
  // A new name would start afresh, so a program that renames a tool keeps its name in the journal.
  JsonObject intent{{"name", tool.program},
                    {"effect", name_of(tool.effect)},
                    {"on_error", tool.fails_on_error ? "fail" : "tell_model"},
                    {"repeat", tool.allows_repeats ? "allow" : "ask"},
                    {"parallel", tool.is_parallel}};
  intent["arguments"] = arguments;
  if (needs_approval(tool, arguments)) intent["approval"] = "its condition holds";
  Json parameters = tool_parameters();
  if (tool.keyed) {
    intent["key"] = canonical_json(arguments.at("order"));
    // The engine cannot make the key again, so a person must not edit what it is made of.
    parameters.at("properties").at("order").as_object()["const"] = arguments.at("order");
  }
  intent["parameters"] = std::move(parameters);
  return intent;
}

std::optional<ToolResult> result_in(const Json& reply) {
  if (json_member(reply, "result") == nullptr) return std::nullopt;
  const std::string_view told =
      json_text(reply, json_member(reply, "for_model") != nullptr ? "for_model" : "result");
  return ToolResult{std::string(told), json_text(reply, "outcome") != "succeeded"};
}

}  // namespace perdure
