#include "operators/mcp/rpc.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "engine/base/text.hpp"
#include "engine/calls/not_text.hpp"
#include "engine/replay/proof.hpp"

namespace perdure {
namespace {

McpFault fault_of_rpc_error(const Json& error, const SecretMask& mask) {
  const Json* code = json_member(error, "code");
  const Json* data = json_member(error, "data");
  std::string text(json_text(error, "message"));
  if (text.empty()) {
    text = json_to_text(error);
  } else if (data != nullptr && !data->is_null()) {
    text += fmt::format(" ({})", json_to_text(*data));
  }
  McpFault fault = mcp_fault(Delivery::kUnknown, "");
  if (code != nullptr && code->is_int64()) fault.code = code->get_int64();
  if (fault.code) fault.delivery = delivery_of_rpc_error(*fault.code);
  if (data != nullptr) fault.data = *data;
  fault.failure.message = fmt::format("error{}: {}", fault.code ? fmt::format(" {}", *fault.code) : "",
                                      quote_mcp_text(std::move(text), mask));
  if (fault.code == McpErrorCode::kUnsupportedVersion) fault.failure.cause = FailureClass::kPermanent;
  return fault;
}

}  // namespace

McpFault mcp_fault(Delivery delivery, std::string message, FailureClass cause) {
  return {delivery, {cause, errors::kMcp, std::move(message)}};
}

McpFault mcp_oversized_reply() {
  return {Delivery::kUnknown,
          permanent({errors::kPayloadTooLarge,
                     fmt::format("its reply is larger than the limit of {} MiB; ask it for less at a time",
                                 Limits::kPayloadBytes / Limits::kMiB)})};
}

Result<JsonArray, std::string> read_mcp_messages(std::string_view text) {
  auto value = parse_json(repair_utf8(std::string(text)), Limits::kValueNesting);
  if (!value)
    return fmt::format("it is not valid JSON, or is past a limit: {} levels, or {} keys and values",
                       Limits::kValueNesting, Limits::kDocumentValues);
  JsonArray messages;
  if (value->is_array()) {
    messages = std::move(value->get_array());
  } else {
    messages.push_back(*std::move(value));
  }
  const auto is_message = [](const Json& message) {
    return !json_text(message, "method").empty() || is_mcp_response(message);
  };
  if (messages.empty() || !std::ranges::all_of(messages, is_message))
    return std::string("it is not JSON-RPC");
  if (is_utf8(text)) return messages;
  for (Json& message : messages) {
    if (Json* result = message.get_object().if_contains("result"); result != nullptr && result->is_object())
      result->get_object()[kMcpRepairedKey] = true;
  }
  return messages;
}

bool is_mcp_response(const Json& message) {
  return json_member(message, "method") == nullptr &&
         (json_member(message, "result") != nullptr || json_member(message, "error") != nullptr);
}

McpTicket mcp_ticket_of(const Json& response) {
  const Json* id = json_member(response, "id");
  if (id == nullptr) return 0;
  // Some servers turn the number into a string, or into 7.0.
  const std::string text = id->is_string() ? json_to_text(*id) : canonical_json(*id);
  McpTicket ticket = 0;
  const auto read = std::from_chars(text.data(), text.data() + text.size(), ticket);
  return read.ptr == text.data() + text.size() ? ticket : 0;
}

McpOutcome mcp_outcome_of(Json response, const SecretMask& mask) {
  const Json* error = json_member(response, "error");
  if (error != nullptr && !error->is_null()) return fault_of_rpc_error(*error, mask);
  Json& result = response.get_object()["result"];
  if (!result.is_object()) {
    return mcp_fault(Delivery::kUnknown,
                     fmt::format("its reply cannot be read: the result is {}, not a map", json_kind(result)));
  }
  return std::move(result);
}

std::string quote_mcp_text(std::string text, const SecretMask& mask) {
  return abbreviate(trim(mask.apply_to_json_text(std::move(text))), 1000);
}

}  // namespace perdure
