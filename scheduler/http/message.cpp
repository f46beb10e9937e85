#include "scheduler/http/message.hpp"

#include "scheduler/http/error_json.hpp"

namespace perdure {

ApiResponse error_response(int status, const Error& error) {
  return {.status = status, .body = to_json(JsonObject{{"error", json_of_error(error)}})};
}

}  // namespace perdure
