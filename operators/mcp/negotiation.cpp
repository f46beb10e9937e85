#include "operators/mcp/negotiation.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace perdure {
namespace {

constexpr Duration kProbePatience = std::chrono::milliseconds(250);
constexpr Duration kLateProbePatience = std::chrono::seconds(2);

bool offers_mcp_version(const Json* offered, std::string_view version) {
  return offered != nullptr && offered->is_array() &&
         std::ranges::any_of(offered->get_array(), [&](const Json& each) {
           return each.is_string() && each.get_string() == version;
         });
}

Failure no_common_mcp_version(const Json* offered) {
  return permanent(
      {errors::kMcp,
       fmt::format("it speaks protocol version {}, and Perdure {} to {}; upgrade the older of the two",
                   offered != nullptr ? to_json(*offered) : "null", kMcpHandshakeVersions.back(),
                   kMcpStatelessVersion)});
}

// Trying again will not mend a wrong URL.
Failure failure_to_connect(const McpFault& fault) {
  Failure failure = fault.failure;
  const int status = fault.http_status;
  if (status / 100 == 3 || (!fault.session_lost && (status == 404 || status == 405)))
    failure.cause = FailureClass::kPermanent;
  return failure;
}

}  // namespace

McpNegotiation::McpNegotiation(EventLoop& loop, McpChannel& channel, Done done)
    : channel_(channel), done_(std::move(done)), patience_(loop) {
  probe();
  if (!channel_.is_http()) patience_.start(kProbePatience, [this] { initialize(); });
}

void McpNegotiation::probe() {
  ++probes_;
  channel_.speak(kMcpStatelessVersion);
  probe_ = channel_.request("server/discover", {}, {}, [this](const McpOutcome& outcome) {
    probe_ = 0;
    take_probe(outcome);
  });
}

void McpNegotiation::take_probe(const McpOutcome& outcome) {
  if (outcome) {
    take_versions(json_member(*outcome, "supportedVersions"), true);
    return;
  }
  const McpFault& fault = outcome.error();
  if (restarts_after(fault)) return;
  if (fault.code == McpErrorCode::kUnsupportedVersion) {
    take_versions(json_member(fault.data, "supported"), false);
  } else if (fault.code == McpErrorCode::kHeaderMismatch || fault.code == McpErrorCode::kMissingCapability) {
    finish(permanent({errors::kMcp, "it refuses this client: " + fault.failure.message}));
  } else if (fault.delivery == Delivery::kNotSent || !fault.failure.retryable() || fault.http_status == 429) {
    finish(fault.failure);
  } else {
    // An old server may stumble over the question. A new one that is unwell will refuse the handshake too.
    const bool is_unanswered = fault.delivery == Delivery::kUnknown && !fault.code && fault.http_status == 0;
    if (!failure_ && (fault.http_status >= 500 || is_unanswered)) failure_ = fault.failure;
    initialize();
  }
}

void McpNegotiation::take_versions(const Json* offered, bool accepted) {
  const auto is_offered = [&](std::string_view version) { return offers_mcp_version(offered, version); };
  offers_stateless_ = is_offered(kMcpStatelessVersion);
  const bool may_shake_hands = offered == nullptr || std::ranges::any_of(kMcpHandshakeVersions, is_offered);
  if (handshake_ != 0 && (offers_stateless_ || may_shake_hands)) return;
  if (offers_stateless_ && accepted) {
    channel_.speak(kMcpStatelessVersion);
    finish(std::nullopt);
  } else if (offers_stateless_ && probes_ == 1) {
    probe();
  } else if (may_shake_hands) {
    initialize();
  } else {
    finish(no_common_mcp_version(offered));
  }
}

void McpNegotiation::initialize() {
  patience_.cancel();
  if (std::exchange(handshake_tried_, true)) {
    if (handshake_ == 0) finish(failure_);
    return;
  }
  channel_.speak("");
  JsonObject params{{"protocolVersion", kMcpHandshakeVersions.front()},
                    {"capabilities", JsonObject()},
                    {"clientInfo", McpChannel::client_info()}};
  handshake_ = channel_.request("initialize", std::move(params), {}, [this](const McpOutcome& outcome) {
    handshake_ = 0;
    take_handshake(outcome);
  });
}

void McpNegotiation::take_handshake(const McpOutcome& outcome) {
  if (!outcome) {
    take_refusal(outcome.error());
    return;
  }
  const std::string_view version = json_text(*outcome, "protocolVersion");
  if (std::ranges::find(kMcpHandshakeVersions, version) == kMcpHandshakeVersions.end()) {
    if (!settles_for_stateless()) finish(no_common_mcp_version(json_member(*outcome, "protocolVersion")));
    return;
  }
  channel_.withdraw(std::exchange(probe_, 0));
  channel_.speak(version);
  handshake_ = channel_.notify("notifications/initialized", {}, [this](const McpOutcome& taken) {
    finish(taken ? std::nullopt : std::optional(taken.error().failure));
  });
}

void McpNegotiation::take_refusal(const McpFault& fault) {
  if (restarts_after(fault) || (!fault.session_lost && settles_for_stateless())) return;
  if (!failure_ || fault.session_lost) failure_ = failure_to_connect(fault);
  if (probe_ == 0) {
    finish(failure_);
  } else {
    patience_.start(kLateProbePatience, [this] { finish(failure_); });
  }
}

// For a handshake that came to nothing, behind a question that was answered late.
bool McpNegotiation::settles_for_stateless() {
  if (!offers_stateless_ || probes_ != 1) return false;
  channel_.speak(kMcpStatelessVersion);
  finish(std::nullopt);
  return true;
}

// Some old servers exit when the first message is not `initialize`.
bool McpNegotiation::restarts_after(const McpFault& fault) {
  if (!fault.session_lost || channel_.is_http() || std::exchange(restarted_, true)) return false;
  channel_.reopen();
  probe_ = 0;
  handshake_tried_ = false;
  offers_stateless_ = false;
  initialize();
  return true;
}

void McpNegotiation::finish(std::optional<Failure> failure) {
  patience_.cancel();
  channel_.withdraw(probe_);
  channel_.withdraw(handshake_);
  std::exchange(done_, nullptr)(std::move(failure));
}

}  // namespace perdure
