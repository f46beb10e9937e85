#pragma once

#include <memory>
#include <string_view>

#include "engine/base/result.hpp"
#include "scheduler/http/message.hpp"
#include "scheduler/http/server.hpp"

namespace perdure {

// What a request asks of the way its response is sent.
struct RequestFraming {
  bool head_only = false;
  bool http_1_1 = true;
  bool keep_alive = false;
  bool expects_continue = false;
};

// Turns bytes into one request, first its head and then its body.
class RequestReader {
 public:
  // Whether that part is complete, or the response that refuses the request.
  using Progress = Result<bool, ApiResponse>;

  virtual ~RequestReader() = default;

  // Each removes what it has used from `input`, and leaves at most `head_bytes` if it needs more.
  virtual Progress read_head(std::string_view& input) = 0;
  virtual Progress read_body(std::string_view& input) = 0;

  virtual bool has_body_to_read() const = 0;
  virtual const RequestFraming& framing() const = 0;
  virtual ApiRequest& request() = 0;
};

// The limits outlive it.
std::unique_ptr<RequestReader> make_request_reader(const HttpLimits& limits);

}  // namespace perdure
