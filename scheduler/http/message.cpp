#include "scheduler/http/message.hpp"

#include "engine/base/json.hpp"

namespace perdure {

ApiResponse error_response(int status, const Error& error) {
  std::string body = R"({"error":{"type":)";
  append_json_string(body, error.type);
  body += R"(,"message":)";
  append_json_string(body, error.message);
  body += "}}";
  return {.status = status, .body = std::move(body)};
}

}  // namespace perdure
