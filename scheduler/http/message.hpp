#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/base/error.hpp"
#include "operators/process/descent.hpp"

namespace perdure {

using StringPairs = std::vector<std::pair<std::string, std::string>>;

struct ApiRequest {
  std::string method;             // The server gives HEAD as GET, and leaves out the response's body.
  std::vector<std::string> path;  // Decoded segments, in valid UTF-8.
  StringPairs query;              // Decoded, in valid UTF-8.
  std::string bearer_token;       // Empty if none was sent.
  std::string body;
  // The peer's user name, on the Unix socket. Absent over TCP.
  std::optional<std::string> local_user;
  Descent descent;      // Of that peer.
  StringPairs headers;  // As the server got them, with their names in lower case. A client sends none.

  // The first one's value, or "".
  std::string_view header(std::string_view name) const;
};

struct ApiResponse {
  int status = 200;
  std::string body;
  std::string content_type = "application/json";
  StringPairs headers;
};

// {"error": {"type", "message"}}.
ApiResponse error_response(int status, const Error& error);

// A response without an end, as text/event-stream.
class EventStream {
 public:
  virtual ~EventStream() = default;
  // Queues one event, whose data is a line of JSON. A client that falls too far behind is dropped.
  virtual void send(std::string_view type, std::string_view json) = 0;
  // Ends the response after what is queued.
  virtual void close() = 0;
  virtual bool is_open() const = 0;
};

// Answers one request, at any later time, on the loop's thread. It is harmless if the client has gone.
// Dropping it without an answer closes the connection.
class Responder {
 public:
  virtual ~Responder() = default;
  virtual void send(ApiResponse response) = 0;
  // False if so many clients wait already that this one should be answered now.
  virtual bool can_wait() const { return true; }
  // For an answer that may take long. If the client stops sending before it, the connection is closed and
  // `on_left` runs in a later job.
  virtual void end_if_client_leaves(const std::function<void()>& /*on_left*/) {}
  // `on_closed` runs once, in a later job, when either side has ended the stream. A client that cannot
  // wait is refused, and its stream is closed from the start.
  virtual std::shared_ptr<EventStream> open_stream(std::function<void()> on_closed) = 0;
};

class RequestHandler {
 public:
  virtual ~RequestHandler() = default;
  // Comes first, for a handler that must read something before it can screen the request. `ready` may run at
  // once.
  virtual void prepare(const ApiRequest& /*head*/, const std::function<void()>& ready) { ready(); }
  // Sees each request before its body is read. A response refuses it.
  virtual std::optional<ApiResponse> screen(const ApiRequest& head) = 0;
  // For a request that has passed that, if its body must be smaller than the server's limit.
  virtual std::size_t most_body_bytes(const ApiRequest& /*head*/) { return SIZE_MAX; }
  virtual void handle(ApiRequest request, std::shared_ptr<Responder> responder) = 0;
};

}  // namespace perdure
