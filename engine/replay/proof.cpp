#include "engine/replay/proof.hpp"

#include <algorithm>
#include <array>

namespace perdure {

Delivery delivery_of_status(int status, bool has_retry_after) {
  if (status / 100 == 2) return Delivery::kSucceeded;
  // A 409 may be about this very call, and a 499 says that a proxy's client gave up.
  if (status == 409) return Delivery::kObjected;
  if (status / 100 == 4 && status != 499) return Delivery::kRefused;
  // Any other redirect can follow the effect: a 303 leads to a receipt as well as to a login.
  const bool is_proof = status == 307 || status == 308 || status == 501 || (status == 503 && has_retry_after);
  return is_proof ? Delivery::kRefused : Delivery::kUnknown;
}

Delivery delivery_of_rpc_error(std::int64_t code) {
  // JSON-RPC's codes for a malformed text, request, method and params; then MCP's for a request with the
  // wrong headers, capabilities or version.
  constexpr std::array kMalformed{-32700, -32600, -32601, -32602, -32020, -32021, -32022};
  return std::ranges::count(kMalformed, code) > 0 ? Delivery::kRefused : Delivery::kUnknown;
}

Delivery delivery_of_exit_code(int code) {
  if (code == 0) return Delivery::kSucceeded;
  if (code == kExitCodeOfNoEffect) return Delivery::kRefused;
  // A shell reports the death of its child as 128 plus the signal: SIGABRT, SIGKILL, SIGSEGV or SIGTERM.
  constexpr std::array kKilled{134, 137, 139, 143};
  return std::ranges::count(kKilled, code) > 0 ? Delivery::kUnknown : Delivery::kErrored;
}

}  // namespace perdure
