#pragma once

#include <cstdint>

namespace perdure {

// What a reply says of a call, from the most certain to the least. Of several signs, the greatest counts.
// engine/replay/proof.hpp says which replies are which.
enum class Delivery : std::uint8_t {
  kSucceeded,
  kNotSent,   // It never left.
  kRefused,   // The reply proves that it did not act.
  kObjected,  // The tool answered that something is wrong: `isError`, or 409. That proves nothing.
  kErrored,   // The tool broke off with an exit code or an exception. That proves nothing either.
  kUnknown,   // Nothing came back from the tool itself: a timeout, a signal, a lost connection, a 500.
};

}  // namespace perdure
