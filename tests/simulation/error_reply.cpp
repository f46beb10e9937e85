#include "tests/simulation/error_reply.hpp"

#include <fmt/core.h>

#include "engine/base/error.hpp"
#include "engine/replay/proof.hpp"

namespace perdure {
namespace {

using enum Heard;

struct CodeRow {
  int code = 0;
  Heard heard = kDoubt;
  bool has_retry_after = false;
};

ErrorReply status_reply(CodeRow row) {
  return {fmt::format("status {}{}", row.code, row.has_retry_after ? " with Retry-After" : ""), row.heard,
          delivery_of_status(row.code, row.has_retry_after),
          JsonObject{{"http_status", row.code}, {"retry_after", row.has_retry_after}}};
}

ErrorReply draw_status(Dice& dice) {
  if (dice.percent(25)) return conflict_reply();
  return status_reply(dice.one_of<CodeRow>({
      {301, kDoubt},       {302, kDoubt}, {303, kDoubt},       {307, kProof}, {308, kProof},
      {400, kProof},       {404, kProof}, {408, kProof},       {422, kProof}, {429, kProof},
      {429, kProof, true}, {499, kDoubt}, {500, kDoubt},       {501, kProof}, {500, kDoubt, true},
      {502, kDoubt},       {503, kDoubt}, {503, kProof, true}, {504, kDoubt}, {520, kDoubt},
  }));
}

ErrorReply draw_mcp_error(Dice& dice) {
  if (dice.percent(40)) return {"isError", kObjection, Delivery::kObjected, JsonObject{{"is_error", true}}};
  const auto row = dice.one_of<CodeRow>({{-32700, kProof},
                                         {-32600, kProof},
                                         {-32601, kProof},
                                         {-32602, kProof},
                                         {-32603, kDoubt},
                                         {-32000, kDoubt},
                                         {-32002, kDoubt},
                                         {404, kDoubt}});
  return {fmt::format("JSON-RPC error {}", row.code), row.heard, delivery_of_rpc_error(row.code),
          JsonObject{{"rpc_code", row.code}}};
}

ErrorReply draw_exit_code(Dice& dice) {
  const auto row =
      dice.one_of<CodeRow>({{1, kFailure}, {2, kFailure}, {75, kFailure}, {127, kFailure}, {199, kProof}});
  return {fmt::format("exit code {}", row.code), row.heard, delivery_of_exit_code(row.code),
          JsonObject{{"exit_code", row.code}}};
}

}  // namespace

// Each is said to be transient, since that is when the engine is most ready to send a call again.
ToolReply ErrorReply::reply() const {
  return {delivery, "", {FailureClass::kTransient, errors::kCommandFailed, text}};
}

ErrorReply conflict_reply() { return status_reply({409, kObjection}); }

ErrorReply draw_error_reply(Dice& dice, Protocol protocol) {
  if (protocol == Protocol::kHttp) return draw_status(dice);
  return protocol == Protocol::kMcp ? draw_mcp_error(dice) : draw_exit_code(dice);
}

}  // namespace perdure
