#pragma once

#include <map>

#include "operators/event_loop.hpp"
#include "operators/mcp/transport.hpp"

namespace perdure {

// Our end of the JSON-RPC conversation with one server, over either transport. It answers the server's own
// requests. Every callback runs from a job of its own.
class McpChannel {
 public:
  using Done = McpTransport::Done;

  McpChannel(EventLoop& loop, const McpSurroundings& around, MakeMcpTransport make_transport);
  McpChannel(const McpChannel&) = delete;
  McpChannel& operator=(const McpChannel&) = delete;

  // Starts the server again after it has died. Requests under way are forgotten.
  void reopen();
  // The version of the messages from now on; empty for `initialize`.
  void speak(std::string_view version) { version_ = version; }
  bool is_stateless() const { return version_ == kMcpStatelessVersion; }
  bool is_http() const { return transport_->is_http(); }

  McpTicket request(std::string_view method, JsonObject params, std::vector<std::string> headers, Done done);
  McpTicket notify(std::string_view method, JsonObject params, Done done);
  // Its `done` will not be called. Returns whether the server may have got it.
  bool withdraw(McpTicket ticket);
  // The same, and tells the server to stop working on it.
  bool cancel(McpTicket ticket, std::string_view reason);

  // Withdraws everything.
  void close(std::function<void()> closed);
  void hurry() { transport_->hurry(); }

  static JsonObject client_info();

 private:
  McpTicket send(JsonObject body, std::vector<std::string> headers, Done done);
  void receive(const Json& message);
  void later(EventLoop::Job job);

  EventLoop& loop_;
  const McpSurroundings& around_;
  MakeMcpTransport make_transport_;
  std::string version_;
  McpTicket last_ticket_ = 0;
  std::map<McpTicket, Done> waiting_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
  std::unique_ptr<McpTransport> transport_;
};

}  // namespace perdure
