#pragma once

// An error does not say that a call did not act: a server can commit and then fail, and a script can pay and
// then exit with 1. To send such a call again would repeat its effect. So only a few replies count as proof,
// and this is the one place that knows them. Transports and users' processes report what they saw.

#include <cstdint>

namespace perdure {

// What a reply says of a call, from the most certain to the least. Of several signs, the greatest counts.
enum class Delivery : std::uint8_t {
  kSucceeded,
  kNotSent,   // It never left.
  kRefused,   // The reply proves that it did not act.
  kObjected,  // The tool answered that something is wrong: `isError`, or 409. That proves nothing.
  kErrored,   // The tool broke off with an exit code or an exception. That proves nothing either.
  kUnknown,   // Nothing came back from the tool itself: a timeout, a signal, a lost connection, a 500.
};

// With this a program says that it did not act. No ordinary program passes it on by chance.
inline constexpr int kExitCodeOfNoEffect = 199;

Delivery delivery_of_status(int status, bool has_retry_after);
Delivery delivery_of_rpc_error(std::int64_t code);
Delivery delivery_of_exit_code(int code);

}  // namespace perdure
