#pragma once

#include <vector>

#include "operators/mcp/negotiation.hpp"

namespace perdure {

// One life of one server for one task, shared by the calls that are under way.
class McpSession {
 public:
  class User {
   public:
    // Once, perhaps from inside join(). After a failure nothing can be sent.
    virtual void on_ready(const std::optional<Failure>& failure) = 0;
    virtual void on_log(std::string_view text) = 0;

   protected:
    ~User() = default;
  };

  McpSession(EventLoop& loop, const ToolCall& call, const Environment::Snapshot& variables,
             MakeMcpTransport make_transport);

  const std::string& server() const { return server_; }
  const SecretMask& mask() const { return around_.mask; }
  McpChannel& channel() { return channel_; }

  // Only while it is not retired.
  void join(User& user, Environment::Snapshot variables);
  void leave(User& user);

  // It takes no new users, and closes when the last has left.
  void retire();
  bool is_retired() const { return retired_; }
  void hurry();
  // Called from a later job, when nothing of the server is left. It may destroy the session.
  void when_closed(std::function<void()> closed) { on_closed_.push_back(std::move(closed)); }

 private:
  void take_negotiated(const std::optional<Failure>& failure);
  void log(std::string_view text);

  std::string server_;
  McpSurroundings around_;
  std::vector<User*> users_;
  std::string held_log_;  // What came between calls.
  bool ready_ = false;
  bool retired_ = false;
  bool closing_ = false;
  std::vector<std::function<void()>> on_closed_;
  McpChannel channel_;
  std::unique_ptr<McpNegotiation> negotiation_;
};

}  // namespace perdure
