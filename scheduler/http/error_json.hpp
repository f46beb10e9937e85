#pragma once

#include "engine/base/json.hpp"

namespace perdure {

// What stands under "error" wherever a refusal is shown.
inline JsonObject json_of_error(const Error& error) {
  return {{"type", error.type}, {"message", error.message}};
}

}  // namespace perdure
