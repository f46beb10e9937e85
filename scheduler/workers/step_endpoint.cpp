#include "scheduler/workers/step_endpoint.hpp"

#include "engine/base/digest.hpp"
#include "engine/base/masked_text.hpp"
#include "engine/commands/lifecycle.hpp"
#include "operators/http/sse.hpp"
#include "operators/secrets/mask.hpp"
#include "operators/side_sequence.hpp"
#include "scheduler/api/exchange.hpp"
#include "scheduler/runtime/new_run.hpp"
#include "scheduler/workers/gateway.hpp"
#include "scheduler/workers/step_routes.hpp"

namespace perdure {
namespace {

std::string session_key(std::string_view token) { return to_hex(sha256({token})); }

std::string_view token_of(const ApiRequest& request) {
  const std::string_view anthropic_key = request.header("x-api-key");
  return anthropic_key.empty() ? request.bearer_token : anthropic_key;
}

ApiResponse refuse_worker(const ApiRequest& request, const Error& error) {
  return is_for_gateway(request) ? gateway_refusal(error) : refusal(error);
}

// Each call that a process has under way may hold a connection, and a busy interpreter may be slow to use it.
HttpLimits limits_for_workers() {
  return {.stream_queue_bytes = 2 * Limits::kPayloadBytes,
          .connections = descriptor_shares().worker_connections,
          .keeps_room = false,
          .head_time = std::chrono::minutes(1),
          .stall_time = std::chrono::minutes(1)};
}

}  // namespace

StepEndpoint::StepEndpoint(Runtime& runtime) : runtime_(runtime) { runtime.serve_workers_at(*this); }

StepEndpoint::StepEndpoint(AsioLoop& loop, Runtime& runtime) : StepEndpoint(runtime) {
  server_ = make_http_server(loop, *this, limits_for_workers());
}

void StepEndpoint::admit(LiveRun& live, Task& task, WorkerAccess& access) {
  if (server_ && url_.empty()) {
    // Most commands take no steps, so they run even if this fails.
    if (auto url = server_->listen_tcp("127.0.0.1:0", std::nullopt)) url_ = *std::move(url);
  }
  access.url = url_;
  access.token = "perdure_step_" + random_hex(24);
  sessions_[session_key(access.token)] = {&live, &task};
}

void StepEndpoint::dismiss(const WorkerAccess& access) {
  const std::string key = session_key(access.token);
  sessions_.erase(key);
  std::erase_if(waiters_, [&](const auto& waiter) { return waiter.second.session == key; });
}

void StepEndpoint::pass_on(std::uint64_t request, std::string_view events) {
  const auto found = waiters_.find(request);
  if (found == waiters_.end()) return;
  Waiter& waiter = found->second;
  if (!waiter.stream)
    waiter.stream = waiter.responder->open_stream([this, request] { on_client_left(request); });
  for (const SseEvent& event : SseParser().feed(events)) {
    waiter.stream->send(event.type, event.data);
    ++waiter.events_passed;
  }
}

void StepEndpoint::deliver(const ExternalReply& reply) {
  const auto found = waiters_.find(reply.request);
  if (found == waiters_.end()) return;
  const WorkerSession session = sessions_.at(found->second.session);
  const auto told =
      found->second.unmasking.restore(reply, session.task->dag(), *runtime_.environment().snapshot());
  if (!told) return pass_to_engine(session, {reply.request, ExternalAbort{permanent(told.error())}});
  const Waiter waiter = std::move(waiters_.extract(found).mapped());
  if (waiter.stream) return finish_stream(*waiter.stream, waiter.events_passed, gateway_response(*told));
  waiter.responder->send(waiter.is_gateway ? gateway_response(*told) : step_response(*told));
}

std::optional<ApiResponse> StepEndpoint::screen(const ApiRequest& head) {
  if (!sessions_.contains(session_key(token_of(head)))) {
    return refuse_worker(head,
                         {errors::kUnauthenticated,
                          "this needs the PERDURE_STEP_TOKEN of a task's process that is still running"});
  }
  const Result<void> known = is_for_gateway(head) ? check_gateway_route(head) : check_step_route(head);
  return known ? std::nullopt : std::optional(refuse_worker(head, known.error()));
}

void StepEndpoint::handle(ApiRequest request, std::shared_ptr<Responder> responder) {
  if (auto refused = screen(request)) {  // Again: the process may have ended since.
    responder->send(*std::move(refused));
    return;
  }
  std::string key = session_key(token_of(request));
  const WorkerSession session = sessions_.at(key);
  if (const StepNumber step = step_to_hold(request); step != kNoStep) {
    responder->open_stream([this, key, step] {
      if (const auto holder = sessions_.find(key); holder != sessions_.end())
        pass_to_engine(holder->second, {.body = ExternalLoss{step}});
    });
    return;
  }
  const bool is_large = request.body.size() >= SideSequence::kLargeBytes;
  Waiter waiter{std::move(responder), std::move(key), is_for_gateway(request)};
  auto read = [sent = std::move(request), dag = session.task->definition->dag,
               &operators = runtime_.operators(), &environment = runtime_.environment()] {
    return read_request(sent, *dag, operators, environment);
  };
  if (!is_large) return take_request(std::move(waiter), read());
  runtime_.side().request(std::move(read), [this, waiter](Result<MaskedRequest, ApiResponse> masked) {
    take_request(waiter, std::move(masked));
  });
}

Result<StepEndpoint::MaskedRequest, ApiResponse> StepEndpoint::read_request(const ApiRequest& request,
                                                                            const Dag& dag,
                                                                            const Operators& operators,
                                                                            const Environment& environment) {
  SecretMask own_token;
  own_token.add_api_key(token_of(request), "PERDURE_STEP_TOKEN");
  const std::string masked = operators.mask(dag, own_token.apply_to_json_text(request.body));
  const bool is_gateway = is_for_gateway(request);
  auto read = is_gateway ? read_gateway_request(request, masked) : read_step_request(request, masked);
  if (!read) return refuse_worker(request, read.error());
  Unmasking unmasking;
  if (masked_variable_in(masked)) {
    const Environment::Snapshot variables = environment.snapshot();
    unmasking = Unmasking(request.body, masked, *variables);
    settle_masked_names(*read);
    if (!is_gateway) {
      auto sent = read_step_request(request, request.body);
      if (sent) unmasking.take_result(*read, *sent, dag, *variables);
    }
  }
  return MaskedRequest{*std::move(read), std::move(unmasking)};
}

void StepEndpoint::take_request(Waiter waiter, Result<MaskedRequest, ApiResponse> read) {
  if (!read) return waiter.responder->send(read.error());
  const auto found = sessions_.find(waiter.session);
  if (found == sessions_.end()) return;  // Its process ended while it was read.
  const WorkerSession session = found->second;
  waiter.unmasking = std::move(read->unmasking);
  const std::uint64_t id = read->request.id = ++last_request_;
  waiter.responder->end_if_client_leaves([this, id] { on_client_left(id); });
  waiters_[id] = std::move(waiter);
  pass_to_engine(session, std::move(read->request));
}

void StepEndpoint::pass_to_engine(const WorkerSession& session, ExternalRequest request) {
  runtime_.change(*session.live, {},
                  [&](Decision& decision) { on_request(decision, *session.task, request); });
}

void StepEndpoint::on_client_left(std::uint64_t request) {
  if (const auto node = waiters_.extract(request))
    pass_to_engine(sessions_.at(node.mapped().session), {.body = ExternalLeave{request}});
}

}  // namespace perdure
