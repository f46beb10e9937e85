#include "scheduler/api/router.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "engine/records/interrupt.hpp"
#include "scheduler/api/handlers.hpp"
#include "scheduler/api/webhook_route.hpp"
#include "scheduler/runtime/task_actor.hpp"
#include "scheduler/services/store_owner.hpp"
#include "scheduler/web/page.hpp"

namespace perdure {
namespace {

struct Route {
  template <class... Parts>
  Route(std::string_view route_method, std::string_view path, Role needed,
        Result<void> (*route_handler)(Exchange&, Parts&...))
      : method(route_method),
        segments(split(path, '/')),
        role(needed),
        handler([route_handler](Exchange& exchange, [[maybe_unused]] Service& service) {
          return route_handler(exchange, std::get<std::remove_const_t<Parts>&>(service.parts())...);
        }) {}

  bool has_path(const std::vector<std::string>& path) const {
    return std::ranges::equal(segments, path, [](const std::string& wanted, const std::string& given) {
      return wanted.front() == '{' || wanted == given;
    });
  }

  std::string_view method;
  std::vector<std::string> segments;
  Role role;
  std::function<Result<void>(Exchange&, Service&)> handler;
};

// docs/openapi.json describes each of these.
const std::vector<Route>& all_routes() {
  using enum Role;
  static const std::vector<Route> kRoutes{
      {"GET", "/healthz", kViewer, get_health},
      {"GET", "/metrics", kViewer, get_metrics},
      {"GET", "/api/v1/openapi.json", kViewer, get_openapi},
      {"GET", "/api/v1/caller", kViewer, get_caller},
      {"GET", "/api/v1/events", kViewer, get_events},
      {"GET", "/api/v1/runs", kViewer, list_runs},
      {"POST", "/api/v1/runs", kTrigger, post_run},
      {"GET", "/api/v1/runs/{run}", kViewer, get_run},
      {"POST", "/api/v1/runs/{run}/resume", kAdmin, post_resume},
      {"POST", "/api/v1/runs/{run}/cancel", kAdmin, post_cancel},
      {"POST", "/api/v1/runs/{run}/undo", kAdmin, post_undo},
      {"POST", "/api/v1/runs/{run}/retry", kAdmin, post_retry},
      {"POST", "/api/v1/runs/{run}/clear", kAdmin, post_clear},
      {"POST", "/api/v1/runs/{run}/fork", kAdmin, post_fork},
      {"GET", "/api/v1/runs/{run}/diff/{other}", kViewer, get_diff},
      {"GET", "/api/v1/runs/{run}/export", kAdmin, get_export},
      {"GET", "/api/v1/runs/{run}/tasks/{task}/journal", kViewer, get_journal},
      {"GET", "/api/v1/runs/{run}/tasks/{task}/logs", kViewer, get_logs},
      {"POST", "/api/v1/runs/{run}/tasks/{task}/mark", kAdmin, post_mark},
      {"POST", "/api/v1/runs/{run}/tasks/{task}/tell", kAdmin, post_tell},
      {"GET", "/api/v1/files/{sha256}", kViewer, get_file},
      {"GET", "/api/v1/sessions", kViewer, list_sessions},
      {"GET", "/api/v1/sessions/turns", kViewer, get_session},
      {"GET", "/api/v1/usage", kViewer, get_usage},
      {"GET", "/api/v1/budgets", kViewer, list_budgets},
      {"GET", "/api/v1/interrupts", kViewer, list_interrupts},
      {"GET", "/api/v1/interrupts/{interrupt}", kViewer, get_interrupt},
      {"POST", "/api/v1/interrupts/{interrupt}/approve", kApprover, post_approve},
      {"POST", "/api/v1/interrupts/{interrupt}/reject", kApprover, post_reject},
      {"POST", "/api/v1/interrupts/{interrupt}/resolve", kApprover, post_resolve},
      {"POST", "/api/v1/interrupts/{interrupt}/answer", kApprover, post_answer},
      {"GET", "/api/v1/signals", kViewer, list_signals},
      {"POST", "/api/v1/signals", kTrigger, post_signal},
      {"GET", "/api/v1/deliveries", kViewer, list_deliveries},
      {"POST", "/api/v1/deliveries/drop", kAdmin, post_drop_held},
      {"GET", "/api/v1/dags", kViewer, list_dags},
      {"GET", "/api/v1/dags/{dag}", kViewer, get_dag},
      {"POST", "/api/v1/dags/{dag}/pause", kAdmin, post_pause},
      {"POST", "/api/v1/dags/{dag}/unpause", kAdmin, post_unpause},
      {"POST", "/api/v1/dags/{dag}/backfill", kAdmin, post_backfill},
      {"GET", "/api/v1/pools", kViewer, list_pools},
      {"POST", "/api/v1/pools/{pool}", kAdmin, post_pool},
      {"GET", "/api/v1/tokens", kAdmin, list_tokens},
      {"POST", "/api/v1/tokens", kAdmin, post_token},
      {"POST", "/api/v1/tokens/{name}/revoke", kAdmin, post_revoke},
      {"GET", "/api/v1/changes", kAdmin, list_changes},
      {"GET", "/api/v1/verify", kViewer, get_verify},
      {"POST", "/api/v1/purge", kAdmin, post_purge},
      {"POST", "/api/v1/backup", kAdmin, post_backup},
  };
  return kRoutes;
}

Result<const Route*, ApiResponse> find_route(const ApiRequest& request) {
  std::vector<std::string_view> allowed;
  for (const Route& route : all_routes()) {
    if (!route.has_path(request.path)) continue;
    if (route.method == request.method) return &route;
    allowed.push_back(route.method);
  }
  const std::string path = abbreviate(fmt::format("/{}", fmt::join(request.path, "/")), Limits::kNameBytes);
  if (allowed.empty()) return refusal({errors::kNotFound, fmt::format("there is no route {}", path)});
  const std::string methods = fmt::format("{}", fmt::join(allowed, ", "));
  ApiResponse response =
      error_response(405, {errors::kUsage, fmt::format("{} takes only {}", path, methods)});
  response.headers.emplace_back("Allow", methods);
  return response;
}

bool answers_own_run(const ApiRequest& request) {
  const auto route = find_route(request);
  if (!route || (*route)->role != Role::kApprover) return false;
  const auto id = parse_interrupt_id(request.path[3]);
  return id && !id->first.empty() && id->first == request.descent.may_answer_run;
}

// Whoever reaches the socket owns the data folder, unless a task or a tool started them. Then, as over TCP,
// loopback included, only a token gives more.
Result<Caller> identify_caller(Service& service, const ApiRequest& request, ProcessRank owner_rank) {
  const std::optional<std::string>& user = request.local_user;
  if (user && request.descent.rank >= owner_rank) return Caller{*user, Roles(Role::kAdmin), true};
  if (user && answers_own_run(request)) return Caller{*user, Roles(Role::kApprover), true};
  if (std::optional<Caller> caller = service.tokens.identify(request.bearer_token)) return *std::move(caller);
  if (user) return Caller{task_actor(*user), Roles(Role::kTrigger), true};
  return Error{errors::kUnauthenticated, request.bearer_token.empty()
                                             ? "this needs a token, as `Authorization: Bearer TOKEN` or in "
                                               "PERDURE_TOKEN; `perdure token create` makes one"
                                             : "the token is not known; it may have been revoked"};
}

Result<Caller, ApiResponse> admit_request(Service& service, const ApiRequest& request,
                                          ProcessRank owner_rank) {
  auto caller = identify_caller(service, request, owner_rank);
  if (!caller) return refusal(caller.error());
  PERDURE_ASSIGN(const Route* route, find_route(request));
  if (caller->roles.allow(route->role)) return *std::move(caller);
  if (caller->is_unix_user) {
    return refusal(refusal_of_descendant(
        fmt::format("this needs a token with the role {} in PERDURE_TOKEN{}", name_of(route->role),
                    request.bearer_token.empty() ? "" : ", and the one given is not known")));
  }
  const std::vector<std::string_view> held = caller->roles.listed();
  return refusal(
      {errors::kForbidden,
       fmt::format("this needs the role {}, and the token {} has the role{} {}", name_of(route->role),
                   caller->name, held.size() == 1 ? "" : "s", fmt::join(held, " and "))});
}

}  // namespace

Router::Router(Service& service, ProcessRank owner_rank) : service_(service), owner_rank_(owner_rank) {}

void Router::prepare(const ApiRequest& head, const std::function<void()>& ready) {
  if (head.bearer_token.empty() || is_webhook(head)) return ready();
  service_.tokens.refresh(head.bearer_token, ready);
}

std::optional<ApiResponse> Router::screen(const ApiRequest& head) {
  if (is_webhook(head)) return screen_webhook(head, *service_.triggers);
  // All else that needs no token is answered here, so that no stranger's body is read.
  if (auto file = page_response(head)) return file;
  const auto admitted = admit_request(service_, head, owner_rank_);
  if (admitted) return std::nullopt;
  const auto route = find_route(head);
  const bool asks_health = route && head.path.front() == "healthz";
  return asks_health ? health_response(service_.runtime, service_, false) : admitted.error();
}

std::size_t Router::most_body_bytes(const ApiRequest& head) {
  return is_webhook(head) ? most_webhook_bytes(head, *service_.triggers) : SIZE_MAX;
}

void Router::handle(ApiRequest request, std::shared_ptr<Responder> responder) {
  if (!service_.runtime.coordinator().check_lease()) {
    responder->send(refusal(
        {errors::kStoreBusy,
         "this process has lost its lease on the store; try again in a moment, or ask another daemon"}));
    return;
  }
  if (is_webhook(request))
    return serve_webhook(std::move(request), responder, service_.runtime, service_.executor,
                         *service_.triggers);
  auto caller =
      admit_request(service_, request, owner_rank_);  // Again: the token may have been revoked since.
  if (!caller) {
    responder->send(caller.error());
    return;
  }
  const Reply reply(service_.runtime, std::move(responder));
  if (const Result<void> served = serve(request, *caller, reply); !served) reply.refuse(served.error());
}

void Router::stop_waiting_for_others() { service_.commands.give_up(); }

Result<void> Router::serve(const ApiRequest& request, const Caller& caller, const Reply& reply) {
  const Route& route = **find_route(request);
  if (route.method != "GET") PERDURE_TRY(service_.executor.check_takes_work());
  Exchange exchange{.reply = reply,
                    .caller = caller.name,
                    .roles = caller.roles,
                    .has_token = !caller.is_unix_user,
                    .is_on_own_store = service_.is_daemon || !service_.runtime.coordinator().is_shared()};
  PERDURE_ASSIGN(exchange.inputs, Inputs::of(request));
  for (std::size_t i = 0; i < route.segments.size(); ++i) {
    if (route.segments[i].front() == '{') exchange.ids.push_back(request.path[i]);
  }
  return route.handler(exchange, service_);
}

}  // namespace perdure
