#pragma once

#include <functional>
#include <memory>

#include "operators/mcp/rpc.hpp"

namespace perdure {

// What a transport needs of its session, which outlives it.
struct McpSurroundings {
  Environment::Snapshot variables;                 // As of the latest call.
  SecretMask mask;                                 // As of the first.
  std::function<void(std::string_view text)> log;  // Takes masked UTF-8.
};

// Carries messages to one server and back. Its callbacks may run inside any of its methods, and may do
// nothing to it but send.
class McpTransport {
 public:
  using Done = std::function<void(McpOutcome)>;
  // Gets the server's own requests and notifications.
  using Receiver = std::function<void(const Json& message)>;

  McpTransport() = default;
  McpTransport(const McpTransport&) = delete;
  McpTransport& operator=(const McpTransport&) = delete;
  virtual ~McpTransport() = default;

  virtual bool is_http() const = 0;
  // The message leaves at most once. `done` gets a request's outcome, or null when another message has been
  // handed over. A message without `done` is dropped if the server is not keeping up.
  virtual void send(McpTicket ticket, McpMessage message, Done done) = 0;
  // Its `done` will not be called. Returns whether the server has, or may yet get, the message.
  virtual bool withdraw(McpTicket ticket) = 0;
  // Called once. `closed` is called when nothing of the session is left.
  virtual void close(std::function<void()> closed) = 0;
  // After close(): stops waiting for the server's consent.
  virtual void hurry() = 0;
};

using MakeMcpTransport =
    std::function<std::unique_ptr<McpTransport>(const McpSurroundings&, McpTransport::Receiver)>;

}  // namespace perdure
