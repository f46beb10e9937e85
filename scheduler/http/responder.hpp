#pragma once

#include <memory>

#include "operators/event_loop.hpp"
#include "scheduler/http/message.hpp"

namespace perdure {

class HttpConnection;

// The handler's way to answer a request. It may outlive the connection and the server. Only its first answer
// counts.
std::shared_ptr<Responder> make_http_responder(EventLoop& loop, std::weak_ptr<HttpConnection> connection);

}  // namespace perdure
