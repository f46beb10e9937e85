#include "scheduler/http/message.hpp"

#include <algorithm>

#include "scheduler/http/error_json.hpp"

namespace perdure {

std::string_view ApiRequest::header(std::string_view name) const {
  const auto found = std::ranges::find(headers, name, &StringPairs::value_type::first);
  return found == headers.end() ? std::string_view() : found->second;
}

ApiResponse error_response(int status, const Error& error) {
  return {.status = status, .body = to_json(JsonObject{{"error", json_of_error(error)}})};
}

}  // namespace perdure
