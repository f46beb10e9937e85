#include "engine/calls/failure.hpp"

namespace perdure {

Json json_of_failure(const std::optional<Failure>& failure) {
  if (!failure) return nullptr;
  return JsonObject{
      {"type", failure->type}, {"message", failure->message}, {"retryable", failure->retryable()}};
}

}  // namespace perdure
