#pragma once

// MCP's revisions and its JSON-RPC messages, as both transports carry them.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/calls/tool_call.hpp"
#include "operators/secrets/mask.hpp"

namespace perdure {

inline constexpr std::string_view kMcpStatelessVersion = "2026-07-28";
// Newest first.
inline constexpr std::array<std::string_view, 4> kMcpHandshakeVersions{"2025-11-25", "2025-06-18",
                                                                       "2025-03-26", "2024-11-05"};

struct McpErrorCode {
  static constexpr std::int64_t kMethodNotFound = -32601;
  static constexpr std::int64_t kHeaderMismatch = -32020;
  static constexpr std::int64_t kMissingCapability = -32021;
  static constexpr std::int64_t kUnsupportedVersion = -32022;
};

// Numbers every message that leaves, from 1. A request has it as its id.
using McpTicket = std::int64_t;

struct McpMessage {
  Json body;
  std::string version;               // Empty until one is agreed.
  std::vector<std::string> headers;  // For HTTP, beside those that follow from the above.

  bool is_request() const { return json_member(body, "id") != nullptr && !method().empty(); }
  std::string_view method() const { return json_text(body, "method"); }
};

// Why a request has no result. The message does not name the server.
struct McpFault {
  Delivery delivery = Delivery::kUnknown;
  Failure failure;
  bool session_lost = false;  // The server has died, or has forgotten the session.
  int http_status = 0;
  std::optional<std::int64_t> code;  // These two are a JSON-RPC error's.
  Json data;
};

// The result is as the server sent it, not masked.
using McpOutcome = Result<Json, McpFault>;

McpFault mcp_fault(Delivery delivery, std::string message, FailureClass cause = FailureClass::kTransient);
// A reply passed Limits::kPayloadBytes.
McpFault mcp_oversized_reply();

// A member that a result gets if its message held bytes that are not UTF-8, which are then replaced.
inline constexpr const char* kMcpRepairedKey = "perdure/repaired";

// One message, or those of a batch. The error says why the text is neither.
Result<JsonArray, std::string> read_mcp_messages(std::string_view text);
bool is_mcp_response(const Json& message);
// The request that a response answers, or 0.
McpTicket mcp_ticket_of(const Json& response);
McpOutcome mcp_outcome_of(Json response, const SecretMask& mask);

// The start of a server's text, masked, to put in a message.
std::string quote_mcp_text(std::string text, const SecretMask& mask);

}  // namespace perdure
