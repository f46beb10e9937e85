#pragma once

// An error does not say that a call did not act: a server can commit and then fail, and a script can pay and
// then exit with 1. To send such a call again would repeat its effect. So only a few replies count as proof,
// and this is the one place that knows them. Transports and users' processes report what they saw.
//
//                    HTTP status                      Exit code           JSON-RPC error
//   It did not act   307, 308, 501, any other 4xx,    199                 the request was malformed
//                    and 503 with Retry-After
//   Its own error    409                              any other
//   Unknown          499, any other 3xx or 5xx        death by a signal   any other

#include <cstdint>

#include "engine/calls/delivery.hpp"

namespace perdure {

// With this a program says that it did not act. No ordinary program passes it on by chance.
inline constexpr int kExitCodeOfNoEffect = 199;

Delivery delivery_of_status(int status, bool has_retry_after);
Delivery delivery_of_rpc_error(std::int64_t code);
Delivery delivery_of_exit_code(int code);

}  // namespace perdure
