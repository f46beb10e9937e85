#include "operators/mcp/session.hpp"

#include "engine/base/text.hpp"

namespace perdure {

McpSession::McpSession(EventLoop& loop, const ToolCall& call, const Environment::Snapshot& variables,
                       MakeMcpTransport make_transport)
    : server_(call.mcp->server),
      around_{variables, SecretMask(call.dag->secret_names, *variables),
              [this](std::string_view text) { log(text); }},
      channel_(loop, around_, std::move(make_transport)),
      negotiation_(std::make_unique<McpNegotiation>(
          loop, channel_, [this](const std::optional<Failure>& failure) { take_negotiated(failure); })) {}

void McpSession::join(User& user, Environment::Snapshot variables) {
  around_.variables = std::move(variables);
  users_.push_back(&user);
  user.on_log(std::exchange(held_log_, {}));
  if (ready_) user.on_ready(std::nullopt);
}

void McpSession::leave(User& user) {
  std::erase(users_, &user);
  // A start that everyone has given up on may never end.
  if (retired_ || (users_.empty() && !ready_)) retire();
}

void McpSession::retire() {
  retired_ = true;
  if (!users_.empty() || std::exchange(closing_, true)) return;
  channel_.close([this] {
    for (const auto& closed : std::exchange(on_closed_, {})) closed();
  });
  negotiation_.reset();
}

void McpSession::hurry() {
  if (closing_) channel_.hurry();
}

void McpSession::take_negotiated(const std::optional<Failure>& failure) {
  ready_ = !failure;
  retired_ |= !ready_;
  for (User* user : std::vector(users_)) user->on_ready(failure);
}

void McpSession::log(std::string_view text) {
  constexpr std::size_t kHeldBytes = std::size_t{64} * 1024;
  if (!users_.empty()) {
    users_.front()->on_log(text);
  } else if (held_log_.size() < kHeldBytes) {
    held_log_ += abbreviate(text, kHeldBytes);
  }
}

}  // namespace perdure
