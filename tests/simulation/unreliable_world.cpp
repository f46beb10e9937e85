#include "tests/simulation/unreliable_world.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "engine/calls/render.hpp"
#include "tests/simulation/external_process.hpp"
#include "tests/simulation/fickle_model.hpp"
#include "tests/simulation/order_check.hpp"
#include "tests/simulation/repeat_check.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;

// The host of a URL, or the first word of a command.
std::string program_of(const Target& target) {
  if (const auto* request = std::get_if<HttpTarget>(&target)) return split(show(request->url), '/').at(1);
  return show(std::get<ProcessTarget>(target).argv.front());
}

Json arguments_of(const ToolCall& call) {
  if (call.mcp) return call.mcp->arguments;
  const auto* request = std::get_if<HttpTarget>(&call.target);
  return *parse_json(show(request != nullptr ? *request->body : std::get<ProcessTarget>(call.target).input));
}

// What the receiver sees in the request, or in its command line, input and environment.
Sending read_call(const Evidence& evidence, const ToolCall& call) {
  Sending sent{.task = fmt::format("{}/{}", call.run_id, call.task_id),
               .revision = revision_of(*call.dag),
               .program = program_of(call.target),
               .idempotency_key = call.idempotency_key};
  const Blueprint& file = evidence.revisions.at(sent.revision);
  const ToolPlan* tool = file.tool(sent.program);
  if (tool == nullptr) {
    sent.arguments = canonical_json(show(call.target));
    sent.effect = file.task(sent.program)->effect;
    return sent;
  }
  const Json arguments = arguments_of(call);
  sent.arguments = canonical_json(arguments);
  sent.effect = tool->effect;
  if (tool->keyed) sent.subject = canonical_json(arguments.at("order"));
  return sent;
}

Protocol protocol_of(const ToolCall& call) {
  if (call.mcp) return Protocol::kMcp;
  return std::holds_alternative<HttpTarget>(call.target) ? Protocol::kHttp : Protocol::kCommand;
}

bool fails_on_error(const Evidence& evidence, const Sending& call) {
  const Blueprint& file = evidence.revisions.at(call.revision);
  return call.is_plain() ? file.task(call.program)->fails_on_error : file.tool(call.program)->fails_on_error;
}

std::string describe_answer(const Answer& answer) {
  std::string text = answer.text;
  for (const RequestedCall& call : answer.calls) text.append(" ").append(call.name).append(call.arguments);
  return text;
}

}  // namespace

Failure killed_failure() { return {FailureClass::kTransient, errors::kWorkerLost, "it was killed"}; }

unsigned revision_of(const Dag& dag) { return static_cast<unsigned>(std::stoul(dag.description)); }

UnreliableWorld::UnreliableWorld(EventLoop& loop, Stage& stage) : loop_(loop), stage_(stage) {}
UnreliableWorld::~UnreliableWorld() = default;

Operators::CallId UnreliableWorld::ask(ModelCall call, std::function<void(ModelReply)> done) {
  const Transcript& request = *call.transcript;
  const unsigned revision = revision_of(*request.dag);
  stage_.chronicle.count(request.model->id == "main" ? "a model request" : "a request to a fallback model");
  stage_.checker.promises.on_activity(read_request(request).task, revision);
  return ask_model(request, revision,
                   [call, done = std::move(done)](ModelReply reply) { done(std::move(reply)); });
}

Operators::CallId UnreliableWorld::ask_model(const Transcript& request, unsigned revision,
                                             std::function<void(ModelReply)> done) {
  Utterance asked = read_request(request);
  stage_.evidence.tick();
  stage_.chronicle.tell("model  <- {} turn {}, revision {}, told [{}]", asked.conversation, asked.turn + 1,
                        revision, fmt::join(asked.told, ", "));
  stage_.checker.answers.on_asked(asked, request, revision);
  return fly({}, draw_latency(), [this, &request, asked, done = std::move(done)](Ending ending) {
    if (const auto failure = ending == Ending::kInTime ? draw_model_failure() : killed_failure()) {
      stage_.chronicle.tell("model  -> {}: {}", asked.conversation, failure->type);
      done({*failure});
      return;
    }
    Answer answer = improvise_answer(stage_, asked, request);
    if (stage_.chronicle.is_traced())
      stage_.chronicle.tell("model  -> {}: {}", asked.conversation, describe_answer(answer));
    done({std::move(answer), {1, 10, 2}});
  });
}

std::optional<Failure> UnreliableWorld::draw_model_failure() {
  if (!stage_.dice.percent(stage_.climate.model_faults)) return std::nullopt;
  stage_.chronicle.count("a provider failure");
  return stage_.dice.one_of<Failure>(
      {{FailureClass::kTransient, errors::kModelUnavailable, "503"},
       {FailureClass::kTransient, errors::kModelRateLimit, "429", 5s},
       {FailureClass::kTransient, errors::kTimeout, "it timed out"},
       {FailureClass::kModelAtFault, errors::kModelTruncated, "it was cut short"},
       {FailureClass::kPermanent, errors::kModelQuota, "no credit"}});
}

Operators::CallId UnreliableWorld::call(ToolCall call, LogSink log, std::function<void(ToolReply)> done) {
  if (call.mcp && call.mcp->action != McpRequest::Action::kCall) return keep_session(call, std::move(done));
  Sending sent = read_call(stage_.evidence, call);
  if (stage_.evidence.is_external(sent.task)) return start_process(call, std::move(done));
  stage_.checker.promises.on_activity(sent.task, sent.revision);
  return send(std::move(sent), {protocol_of(call), call.timeout, call.delay},
              [this, log = std::move(log), done = std::move(done)](const ToolReply& reply,
                                                                   const ErrorReply* /*error*/) {
                if (stage_.dice.percent(10)) log("a line of output\n");
                done(reply);
              });
}

// Its flight ends only by a kill.
Operators::CallId UnreliableWorld::start_process(const ToolCall& call, std::function<void(ToolReply)> done) {
  ExternalProcess& process = *processes_.emplace_back(
      std::make_unique<ExternalProcess>(loop_, stage_, *this, *step_endpoint, call, std::move(done)));
  flights_.emplace(++last_call_, Flight{loop_.now(), [&process](Ending /*ending*/) { process.kill(); }});
  return last_call_;
}

Operators::CallId UnreliableWorld::send(Sending call, const Transport& transport,
                                        std::function<void(const ToolReply&, const ErrorReply*)> done) {
  Sending& sent = receive(std::move(call));
  const Fate fate = draw_fate(transport, sent);
  const CallId id =
      fly(transport.delay, fate.takes, [this, &sent, fate, done = std::move(done)](Ending ending) {
        const ToolReply reply = reply_to(sent, fate, ending);
        const bool is_lost = reply.delivery == Delivery::kUnknown && !fate.error;
        if (is_lost && stage_.sabotage == Sabotage::kSwallowsReply) return;
        if (is_lost && stage_.sabotage == Sabotage::kResendsSilently) receive(sent);
        done(reply, sent.gave_error ? &*fate.error : nullptr);
      });
  // A kill or a crash may come before it acts, or after.
  if (fate.acts && stage_.dice.percent(70)) {
    loop_.at(loop_.now() + transport.delay, [this, id, &sent] { sent.acted |= flights_.contains(id); });
  }
  return id;
}

Sending& UnreliableWorld::receive(Sending call) {
  Evidence& evidence = stage_.evidence;
  call.sent_at = evidence.tick();
  call.result = fmt::format("result{}", evidence.sendings.size() + 1);
  for (const Sending& earlier : evidence.sendings) {
    if (!call.idempotency_key.empty() && earlier.idempotency_key == call.idempotency_key)
      call.result = earlier.result;
  }
  if (call.program == kLister)
    call.result = stage_.dice.one_of({R"(["a","b"])", R"(["b","a"])", R"(["b","c","a"])", R"(["c"])", "[]"});
  stage_.chronicle.tell("tool   <- {} {}{} ({}, key {:.6}), revision {}", call.task, call.program,
                        call.arguments, name_of(call.effect), call.idempotency_key, call.revision);
  stage_.chronicle.count(fmt::format("a call: {}", name_of(call.effect)));
  if (call.task.back() == ']') stage_.chronicle.count("a call of a for_each instance");
  if (call.effect == ToolEffect::kOnce && call.is_plain()) stage_.chronicle.count("a once plain task");
  stage_.checker.calls.on_sent(call);
  check_repeats(evidence, call);
  check_order(evidence, call);
  return evidence.sendings.emplace_back(std::move(call));
}

// Whatever is not proof may follow an effect.
UnreliableWorld::Fate UnreliableWorld::draw_fate(const Transport& transport, const Sending& sent) {
  Dice& dice = stage_.dice;
  Fate fate{draw_latency()};
  if (transport.timeout && fate.takes > *transport.timeout)
    return {*transport.timeout, Delivery::kUnknown, true, true};
  const bool is_resend = std::ranges::any_of(stage_.evidence.sendings,
                                             [&](const Sending& earlier) {
                                               return earlier.idempotency_key == sent.idempotency_key &&
                                                      is_in_doubt(stage_.evidence, earlier);
                                             }) &&
                         sent.effect == ToolEffect::kIdempotent;
  if (!dice.percent(stage_.climate.tool_faults * (is_resend ? 2 : 1))) return fate;
  if (dice.percent(35)) {
    fate.delivery = dice.one_of({Delivery::kNotSent, Delivery::kUnknown});
    fate.acts = fate.delivery == Delivery::kUnknown && dice.percent(60);
    return fate;
  }
  const bool conflicts = is_resend && transport.protocol == Protocol::kHttp && dice.percent(50);
  ErrorReply& error =
      fate.error.emplace(conflicts ? conflict_reply() : draw_error_reply(dice, transport.protocol));
  if (conflicts) stage_.chronicle.count("a 409 to a resend");
  if (error.is_tools_own() && fails_on_error(stage_.evidence, sent)) error.heard = Heard::kProof;
  fate.acts = error.heard != Heard::kProof && dice.percent(60);
  if (stage_.sabotage == Sabotage::kTrustsErrors) error.delivery = Delivery::kRefused;
  return fate;
}

ToolReply UnreliableWorld::reply_to(Sending& call, const Fate& fate, Ending ending) {
  ToolReply reply{
      fate.delivery, "", {FailureClass::kTransient, errors::kConnection, "the connection failed"}};
  std::string_view what = fate.delivery == Delivery::kNotSent ? "could not be sent" : "lost its connection";
  if (ending != Ending::kInTime) {
    reply = {ending == Ending::kKilled ? Delivery::kUnknown : Delivery::kNotSent, "", killed_failure()};
    what = ending == Ending::kKilled ? "was killed" : "was held back";
  } else if (fate.times_out) {
    reply.failure = {FailureClass::kTransient, errors::kTimeout, "it timed out"};
    what = "timed out";
  } else if (fate.error) {
    reply = fate.error->reply();
    what = fate.acts ? "acted and gave an error" : "gave an error";
  } else if (fate.delivery == Delivery::kSucceeded) {
    reply.output = call.result;
    what = "succeeded";
  }
  call.acted |= fate.acts && ending == Ending::kInTime;
  if (stage_.sabotage == Sabotage::kHidesDoubt && !fate.error && reply.delivery == Delivery::kUnknown)
    reply.delivery = Delivery::kNotSent;
  call.gave_error = ending == Ending::kInTime && fate.error;
  if (call.gave_error) {
    call.heard = fate.error->heard;
    stage_.chronicle.count("a reply: " + fate.error->text);
  } else if (reply.delivery != Delivery::kUnknown) {
    call.heard = reply.delivery == Delivery::kSucceeded ? Heard::kSuccess : Heard::kProof;
  }
  call.heard_at = stage_.evidence.tick();
  stage_.chronicle.count(fmt::format("a call that {}", what));
  stage_.chronicle.tell("tool   -> {} {}{} {}; {}", call.task, call.program, call.arguments,
                        call.gave_error ? fate.error->text : what,
                        call.acted ? call.result : "it did not act");
  return reply;
}

// An MCP server lists its one tool, or is told to end.
Operators::CallId UnreliableWorld::keep_session(const ToolCall& call, std::function<void(ToolReply)> done) {
  ToolReply reply{Delivery::kSucceeded};
  if (call.mcp->action == McpRequest::Action::kList) {
    const JsonObject tool{{"name", call.mcp->server}, {"inputSchema", tool_parameters()}};
    reply.output = fmt::format("[{}]", to_json(tool));
    stage_.chronicle.count("a listing of MCP tools");
    if (stage_.dice.percent(stage_.climate.tool_faults))
      reply = {Delivery::kNotSent, "", {FailureClass::kTransient, errors::kMcp, "the server did not start"}};
  }
  return fly({}, stage_.dice.up_to(2s), [reply, done = std::move(done)](Ending ending) {
    done(ending == Ending::kInTime ? reply : ToolReply{Delivery::kUnknown, "", killed_failure()});
  });
}

Duration UnreliableWorld::draw_latency() {
  Dice& dice = stage_.dice;
  const bool is_slow = dice.percent(stage_.climate.slow_calls);
  return dice.up_to(is_slow ? dice.one_of<Duration>({4s, 15s, 90s})
                            : dice.one_of<Duration>({0ms, 5ms, 300ms}));
}

Operators::CallId UnreliableWorld::fly(Duration delay, Duration takes, std::function<void(Ending)> end) {
  flights_.emplace(++last_call_, Flight{loop_.now() + delay, std::move(end)});
  loop_.at(loop_.now() + delay + takes, [this, call = last_call_] { land(call, Ending::kInTime); });
  return last_call_;
}

void UnreliableWorld::land(CallId call, Ending ending) {
  if (auto flight = flights_.extract(call)) flight.mapped().end(ending);
}

void UnreliableWorld::wind_down(CallId call) {
  const auto flight = flights_.find(call);
  if (flight != flights_.end() && flight->second.leaves_at > loop_.now())
    loop_.post([this, call] { land(call, Ending::kNeverLeft); });
}

void UnreliableWorld::kill(CallId call) {
  wind_down(call);
  loop_.post([this, call] { land(call, Ending::kKilled); });
}

}  // namespace perdure
