#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "engine/base/result.hpp"
#include "scheduler/http/message.hpp"

namespace perdure {

struct Endpoint {
  std::string socket_path;  // Of any length. Used if `url` is empty.
  std::string url;          // http:// or https://, perhaps with a path prefix.
  std::string token;
};

class EventReader {
 public:
  enum class Got : std::uint8_t { kEvent, kNothingYet, kEnd };

  virtual ~EventReader() = default;
  // Waits this long at most for the next event, and leaves its JSON in `data`.
  virtual Got next(std::string& data, std::chrono::milliseconds wait) = 0;
};

// A blocking client of the API, which keeps its connection between calls and never sends a request twice.
// Errors are errors::kConnection if the request certainly did not leave, else errors::kOutcomeUnknown.
// A token or URL that could never work is errors::kUsage. Responses' header names are in lower case.
class ApiClient {
 public:
  virtual ~ApiClient() = default;

  // Uses the request's method, path, query and body. A response of any status is a value.
  virtual Result<ApiResponse> call(const ApiRequest& request) = 0;
  // On a connection of its own. Returns once the server has accepted, so no later event is missed. A refusal
  // is returned as the server's typed error.
  virtual Result<std::unique_ptr<EventReader>> open_stream(const ApiRequest& request) = 0;
};

std::unique_ptr<ApiClient> make_api_client(Endpoint endpoint);

}  // namespace perdure
