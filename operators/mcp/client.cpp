#include "operators/mcp/client.hpp"

#include "operators/mcp/http_transport.hpp"
#include "operators/mcp/request.hpp"
#include "operators/mcp/stdio_transport.hpp"

namespace perdure {
namespace {

class McpClosing final : public Operation {
 public:
  McpClosing(std::vector<std::shared_ptr<McpSession>> sessions, ConcludeTool conclude)
      : sessions_(std::move(sessions)), conclude_(std::move(conclude)) {
    for (const auto& session : sessions_) {
      session->when_closed([this, open = std::weak_ptr(open_)] {
        if (!open.expired() && --*open_ == 0) conclude_({Delivery::kSucceeded}, {});
      });
      session->retire();
    }
    if (sessions_.empty()) conclude_({Delivery::kSucceeded}, {});
  }

  void kill() override {
    for (const auto& session : sessions_) session->hurry();
  }

 private:
  std::vector<std::shared_ptr<McpSession>> sessions_;
  ConcludeTool conclude_;
  std::shared_ptr<std::size_t> open_ = std::make_shared<std::size_t>(sessions_.size());
};

}  // namespace

std::unique_ptr<Operation> McpClient::start(ToolCall call, Environment::Snapshot variables,
                                            Operators::LogSink log, Operation::ConcludeTool conclude) {
  if (call.mcp->action == McpRequest::Action::kClose) {
    std::vector<std::shared_ptr<McpSession>> owned;
    if (const auto found = sessions_.find({call.run_id, call.task_id}); found != sessions_.end())
      owned = found->second;
    return std::make_unique<McpClosing>(std::move(owned), std::move(conclude));
  }
  return start_mcp_request(loop_, threads_, std::bind_front(&McpClient::session_for, this), std::move(call),
                           std::move(variables), std::move(log), std::move(conclude));
}

std::shared_ptr<McpSession> McpClient::session_for(const ToolCall& call,
                                                   const Environment::Snapshot& variables) {
  const Owner owner{call.run_id, call.task_id};
  auto& owned = sessions_[owner];
  for (const auto& session : owned) {
    if (!session->is_retired() && session->server() == call.mcp->server) return session;
  }
  // The server outlives this call, so it is told nothing that is the call's alone.
  ToolCall server{.dag = call.dag,
                  .target = call.target,
                  .folder = call.folder,
                  .run_id = call.run_id,
                  .task_id = call.task_id,
                  .attempt = call.attempt};
  auto make_transport = [this, server = std::move(server)](const McpSurroundings& around,
                                                           McpTransport::Receiver receiver) {
    if (const auto* url = std::get_if<HttpTarget>(&server.target))
      return open_mcp_http(loop_, threads_, http_, *url, around, std::move(receiver));
    return open_mcp_stdio(loop_, threads_, watchdog_, server, around, std::move(receiver));
  };
  auto session = std::make_shared<McpSession>(loop_, call, variables, std::move(make_transport));
  session->when_closed([this, owner, closed = session.get()] { forget(owner, closed); });
  owned.push_back(session);
  return session;
}

void McpClient::forget(const Owner& owner, const McpSession* session) {
  const auto found = sessions_.find(owner);
  std::erase_if(found->second, [&](const auto& each) { return each.get() == session; });
  if (found->second.empty()) sessions_.erase(found);
}

}  // namespace perdure
