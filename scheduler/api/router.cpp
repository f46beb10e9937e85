#include "scheduler/api/router.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.hpp"

namespace perdure {
namespace {

struct Route {
  Route(std::string_view route_method, std::string_view path, Handler route_handler)
      : method(route_method), segments(split(path, '/')), handler(route_handler) {}

  bool has_path(const std::vector<std::string>& path) const {
    return std::ranges::equal(segments, path, [](const std::string& wanted, const std::string& given) {
      return wanted.front() == '{' || wanted == given;
    });
  }

  std::string_view method;
  std::vector<std::string> segments;
  Handler handler;
};

const std::vector<Route>& all_routes() {
  static const std::vector<Route> kRoutes{
      {"GET", "/healthz", get_health},
      {"GET", "/api/v1/events", get_events},
      {"GET", "/api/v1/runs", list_runs},
      {"POST", "/api/v1/runs", post_run},
      {"GET", "/api/v1/runs/{run}", get_run},
      {"POST", "/api/v1/runs/{run}/resume", post_resume},
      {"POST", "/api/v1/runs/{run}/retry", post_retry},
      {"POST", "/api/v1/runs/{run}/clear", post_clear},
      {"GET", "/api/v1/runs/{run}/tasks/{task}/journal", get_journal},
      {"GET", "/api/v1/runs/{run}/tasks/{task}/logs", get_logs},
      {"GET", "/api/v1/interrupts", list_interrupts},
      {"POST", "/api/v1/interrupts/{interrupt}/resolve", post_resolve},
  };
  return kRoutes;
}

Result<const Route*, ApiResponse> find_route(const ApiRequest& request) {
  const std::string_view method = request.method == "HEAD" ? std::string_view("GET") : request.method;
  std::vector<std::string_view> allowed;
  for (const Route& route : all_routes()) {
    if (!route.has_path(request.path)) continue;
    if (route.method == method) return &route;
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

}  // namespace

std::optional<ApiResponse> Router::screen(const ApiRequest& head) {
  const auto route = find_route(head);
  if (!route) return route.error();
  return std::nullopt;
}

void Router::handle(ApiRequest request, std::shared_ptr<Responder> responder) {
  const Route& route = **find_route(request);
  const auto serve = [&]() -> Result<void> {
    if (route.method != "GET" && (!service_.takes_work || service_.runtime.draining())) {
      return Error{errors::kStoreBusy, "the process that holds the store is stopping; try again in a moment"};
    }
    Exchange exchange{.caller = request.local_user.value_or(""), .responder = responder};
    PERDURE_ASSIGN(exchange.inputs, Inputs::of(request));
    for (std::size_t i = 0; i < route.segments.size(); ++i) {
      if (route.segments[i].front() == '{') exchange.ids.push_back(request.path[i]);
    }
    return route.handler(service_, exchange);
  };
  // A refusal too may tell of a change that is still on its way to disk.
  if (const auto served = serve(); !served) {
    service_.runtime.when_durable([responder, error = served.error()] { responder->send(refusal(error)); });
  }
}

}  // namespace perdure
