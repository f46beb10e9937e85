#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/result.hpp"
#include "engine/base/time.hpp"
#include "engine/calls/target.hpp"
#include "engine/replay/proof.hpp"
#include "operators/environment.hpp"

namespace perdure {

class SecretMask;
struct HttpResponse;

// It holds the values of secrets.
struct HttpRequest {
  std::string method;
  std::string url;
  bool url_is_secret = false;        // If so, errors quote no part of it.
  std::vector<std::string> headers;  // "Name: value".
  // Not copied: it must stay as it is until the exchange ends.
  std::optional<std::string_view> body;
  std::optional<Duration> timeout;
  bool keep_body = true;  // If not, the response's body may have any size, and only its start is kept.
  // If set, it gets the body of a successful text/event-stream response as that comes, and the body is not
  // kept. False ends the exchange with the response so far. It runs inside libcurl, so it may start and end
  // no exchange.
  std::function<bool(const HttpResponse& head, std::string_view bytes)> on_stream;
  bool keeps_stream = false;  // The body is kept all the same.
  // If set, each piece of the response's body that passes this test starts the timeout again.
  bool (*is_progress)(std::string_view bytes) = nullptr;
};

// The target's method, URL and headers, with their secrets filled.
Result<HttpRequest> fill_request(const HttpTarget& target, const Environment::Variables& variables);

bool has_header(const std::vector<NamedPieces>& headers, std::string_view lowercase_name);

struct HttpResponse {
  int status = 0;
  std::string headers;  // The lines as they came.
  std::string body;     // Decompressed.

  bool is_success() const { return status >= 200 && status < 300; }
  bool is_event_stream() const;
  // What its status says of the call that it answers.
  Delivery delivery() const { return delivery_of_status(status, !header("retry-after").empty()); }
  // The first value, or "".
  std::string_view header(std::string_view lowercase_name) const;
  // The wait that retry-after-ms or Retry-After asks for, up to a day. Zero if there is none.
  Duration retry_after(Timestamp now) const;
};

// What to do about a redirect, with the place that it leads to, masked. That is left out if the target's URL
// is itself a secret, of which it would show a part.
std::string advice_on_redirect(const HttpResponse& response, const HttpTarget& target,
                               const SecretMask& mask);

}  // namespace perdure
