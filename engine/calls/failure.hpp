#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "engine/base/json.hpp"
#include "engine/base/names.hpp"
#include "engine/base/time.hpp"

namespace perdure {

enum class FailureClass : std::uint8_t { kTransient, kModelAtFault, kDeferral, kPermanent };
constexpr auto names_of(FailureClass) {
  return names("transient", "model_at_fault", "deferral", "permanent");
}

// Why a step or an attempt failed.
struct Failure {
  FailureClass cause = FailureClass::kPermanent;
  std::string type;  // From engine/base/error.hpp.
  std::string message;
  Duration retry_after{};  // The least wait that the other side asked for.

  bool retryable() const { return cause == FailureClass::kTransient || cause == FailureClass::kModelAtFault; }
};

// {"type", "message", "retryable"}, or null.
Json json_of_failure(const std::optional<Failure>& failure);

inline Failure permanent(const Error& error) { return {FailureClass::kPermanent, error.type, error.message}; }

}  // namespace perdure
