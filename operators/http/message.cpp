#include "operators/http/message.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "engine/base/text.hpp"
#include "operators/secrets/fill.hpp"
#include "operators/secrets/mask.hpp"

namespace perdure {
namespace {

std::optional<double> header_number(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(number)) return std::nullopt;
  return number;
}

double seconds_asked_for(const HttpResponse& response, Timestamp now) {
  if (const auto millis = header_number(response.header("retry-after-ms"))) return *millis / 1000;
  const std::string text(response.header("retry-after"));
  if (const auto seconds = header_number(text)) return *seconds;
  const std::time_t date = curl_getdate(text.c_str(), nullptr);
  return static_cast<double>(date) - std::chrono::duration<double>(now.time_since_epoch()).count();
}

bool has_secret_url(const HttpTarget& target) {
  return std::ranges::any_of(target.url, [](const Piece& piece) { return piece.kind == PieceKind::kSecret; });
}

}  // namespace

Result<HttpRequest> fill_request(const HttpTarget& target, const Environment::Variables& variables) {
  HttpRequest request{.method = target.method};
  PERDURE_ASSIGN(request.url, fill_secrets(target.url, variables));
  request.url_is_secret = has_secret_url(target);
  request.headers.reserve(target.headers.size() + 1);
  for (const NamedPieces& header : target.headers) {
    PERDURE_ASSIGN(request.headers.emplace_back(), fill_header(header, variables));
  }
  return request;
}

bool has_header(const std::vector<NamedPieces>& headers, std::string_view lowercase_name) {
  return std::ranges::any_of(
      headers, [&](const NamedPieces& header) { return lowercase(header.name) == lowercase_name; });
}

bool HttpResponse::is_event_stream() const {
  return lowercase(header("content-type")).starts_with("text/event-stream");
}

std::string_view HttpResponse::header(std::string_view lowercase_name) const {
  for (std::string_view rest = headers; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    const std::size_t colon = line.find(':');
    if (colon == lowercase_name.size() && lowercase(line.substr(0, colon)) == lowercase_name) {
      return trim(line.substr(colon + 1));
    }
  }
  return {};
}

Duration HttpResponse::retry_after(Timestamp now) const {
  constexpr double kDay = 24 * 3600;
  return std::chrono::round<Duration>(
      std::chrono::duration<double>(std::clamp(seconds_asked_for(*this, now), 0.0, kDay)));
}

std::string advice_on_redirect(const HttpResponse& response, const HttpTarget& target,
                               const SecretMask& mask) {
  const std::string_view location = response.header("location");
  if (location.empty() || has_secret_url(target)) return "redirects are not followed; use the final URL";
  return "it redirects to " + abbreviate(mask.apply(std::string(location)), 300) +
         ", which is not followed; use the final URL";
}

}  // namespace perdure
