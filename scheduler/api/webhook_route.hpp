#pragma once

// POST /hooks/DAG/TRIGGER. Its caller shows a signature and no token, and its body is the sender's own, so it
// passes by the table of routes.

#include <memory>
#include <optional>

#include "scheduler/http/message.hpp"

namespace perdure {

class Executor;
class Runtime;
class TriggerServices;

inline bool is_webhook(const ApiRequest& head) {
  return head.path.size() == 3 && head.path.front() == "hooks";
}

// As in RequestHandler.
std::optional<ApiResponse> screen_webhook(const ApiRequest& head, TriggerServices& triggers);
std::size_t most_webhook_bytes(const ApiRequest& head, TriggerServices& triggers);
void serve_webhook(ApiRequest request, const std::shared_ptr<Responder>& responder, Runtime& runtime,
                   const Executor& executor, TriggerServices& triggers);

}  // namespace perdure
