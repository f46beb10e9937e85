#include "operators/mcp/channel.hpp"

#include <fmt/core.h>

namespace perdure {

McpChannel::McpChannel(EventLoop& loop, const McpSurroundings& around, MakeMcpTransport make_transport)
    : loop_(loop), around_(around), make_transport_(std::move(make_transport)) {
  reopen();
}

void McpChannel::reopen() {
  waiting_.clear();
  transport_ = make_transport_(around_, [this](const Json& message) { receive(message); });
}

JsonObject McpChannel::client_info() { return {{"name", "perdure"}, {"version", PERDURE_VERSION}}; }

McpTicket McpChannel::request(std::string_view method, JsonObject params, std::vector<std::string> headers,
                              Done done) {
  if (is_stateless()) {
    JsonObject& meta = params.emplace("_meta", JsonObject()).first->value().get_object();
    meta["io.modelcontextprotocol/protocolVersion"] = version_;
    meta["io.modelcontextprotocol/clientCapabilities"] = JsonObject();
    meta["io.modelcontextprotocol/clientInfo"] = client_info();
    meta["io.modelcontextprotocol/logLevel"] = "info";  // Without it a server may send no log.
  }
  JsonObject body{{"jsonrpc", "2.0"}, {"id", last_ticket_ + 1}, {"method", method}};
  body["params"] = std::move(params);
  return send(std::move(body), std::move(headers), std::move(done));
}

McpTicket McpChannel::notify(std::string_view method, JsonObject params, Done done) {
  JsonObject body{{"jsonrpc", "2.0"}, {"method", method}};
  if (!params.empty()) body["params"] = std::move(params);
  return send(std::move(body), {}, std::move(done));
}

McpTicket McpChannel::send(JsonObject body, std::vector<std::string> headers, Done done) {
  const McpTicket ticket = ++last_ticket_;
  Done relay;
  if (done) {
    waiting_.emplace(ticket, std::move(done));
    relay = [this, ticket](McpOutcome outcome) {
      later([this, ticket, outcome = std::move(outcome)]() mutable {
        if (const auto waiter = waiting_.extract(ticket)) waiter.mapped()(std::move(outcome));
      });
    };
  }
  transport_->send(ticket, {Json(std::move(body)), version_, std::move(headers)}, std::move(relay));
  return ticket;
}

bool McpChannel::withdraw(McpTicket ticket) {
  return waiting_.erase(ticket) > 0 && transport_->withdraw(ticket);
}

bool McpChannel::cancel(McpTicket ticket, std::string_view reason) {
  if (!withdraw(ticket)) return false;
  // To a stateless server, the closing of the request's stream has said it.
  if (!is_stateless() || !is_http())
    notify("notifications/cancelled", {{"requestId", ticket}, {"reason", reason}}, nullptr);
  return true;
}

void McpChannel::close(std::function<void()> closed) {
  while (!waiting_.empty()) withdraw(waiting_.begin()->first);
  transport_->close([this, closed = std::move(closed)] { later(closed); });
}

void McpChannel::receive(const Json& message) {
  const std::string_view method = json_text(message, "method");
  const Json* id = json_member(message, "id");
  if (id != nullptr && (id->is_string() || id->is_number())) {
    JsonObject response{{"jsonrpc", "2.0"}, {"id", *id}};
    if (method == "ping") {
      response["result"] = JsonObject();
    } else {
      response["error"] =
          JsonObject{{"code", McpErrorCode::kMethodNotFound}, {"message", "Perdure only calls tools"}};
    }
    send(std::move(response), {}, nullptr);
    return;
  }
  const Json* params = json_member(message, "params");
  const Json* data = params != nullptr ? json_member(*params, "data") : nullptr;
  if (method != "notifications/message" || data == nullptr) return;
  around_.log(fmt::format("{}: {}\n", quote_mcp_text(std::string(json_text(*params, "level")), around_.mask),
                          around_.mask.apply_to_json_text(json_to_text(*data))));
}

void McpChannel::later(EventLoop::Job job) {
  loop_.post([alive = std::weak_ptr(alive_), job = std::move(job)] {
    if (!alive.expired()) job();
  });
}

}  // namespace perdure
